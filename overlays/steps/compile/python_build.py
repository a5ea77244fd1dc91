"""One run of a package's PEP 517 backend, in a workspace of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pyproject_hooks import BackendUnavailable, HookMissing

from ..lib.backend import backend_of, pretending
from ..lib.step import BuildError
from .compilation import Compilation
from .workspace import expand


@dataclass(frozen=True)
class PythonBuild(Compilation):
    config_settings: dict[str, str | list[str]]

    def own_variables(self, work: Path) -> dict[str, str]:
        return {
            "python": self.tools["python"],
            "PIP_NO_INDEX": "1",
            **pretending(self.version),
        }

    def build(self, work: Path, *, editable: bool = False) -> Path:
        """Returns the wheel."""
        project, env = self.prepare(work), self.environment(work)

        def run(command: Sequence[str], cwd: str, extra_environ: dict[str, str]) -> None:
            self.run(command, cwd, env | extra_environ)

        settings = {
            key: expand(value, env) if isinstance(value, str) else [expand(v, env) for v in value]
            for key, value in self.config_settings.items()
        }
        backend = backend_of(project, Path(self.tools["python"], "bin/python3"), run)
        (work / "dist").mkdir(exist_ok=True)
        hook = backend.build_editable if editable else backend.build_wheel
        try:
            return work / "dist" / hook(str(work / "dist"), settings)
        except HookMissing as error:
            raise BuildError(f"the build backend has no hook {error.hook_name}") from error
        except BackendUnavailable as error:
            self.on_output(error.traceback)
            raise BuildError(f"the build backend cannot be imported: {error}") from error
