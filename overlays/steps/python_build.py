"""One run of a package's PEP 517 backend, in a workspace of its own."""

import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyproject_hooks import BackendUnavailable

from .backend import backend_of
from .step import BuildError, snake_case
from .workspace import Source, Tools, expand, jobs_that_fit

# Best first: a compiler's own words, then those of what ran it.
_ERRORS = (
    re.compile(r"\S[:)] (fatal |catastrophic )?error( #\S+)?:|^(nvcc|ptxas|nvlink) (fatal|error)"),
    re.compile(r"undefined reference to|cannot find -l|Killed|^CMake Error"),
    re.compile(r"^(\w*Error|error): "),
)


@dataclass(frozen=True)
class PythonBuild:
    name: str
    version: str
    source: dict[str, Any]
    tools: dict[str, Any]
    env: dict[str, str]
    config_settings: dict[str, str | list[str]]
    gib_per_job: float

    def environment(self, work: Path) -> dict[str, str]:
        defaults = Tools(**self.tools).environment(work, jobs_that_fit(self.gib_per_job))
        # A git source comes without the history from which setuptools-scm takes its version.
        defaults["SETUPTOOLS_SCM_PRETEND_VERSION"] = self.version
        return defaults | {name: expand(value, defaults) for name, value in self.env.items()}

    def unpack(self, work: Path) -> Path:
        """Returns the folder that is built. One that is there already stays as it is."""
        return Source(**snake_case(self.source)).unpack(work, self.environment(work))

    def build(self, work: Path) -> Path:
        """Returns the wheel."""
        project, env = self.unpack(work), self.environment(work)

        def run(command: Sequence[str], cwd: str, extra_environ: dict[str, str]) -> None:
            self._run_showing_errors(command, cwd, env | extra_environ)

        done = work / "pre-build.done"
        if self.source["preBuild"] and not done.exists():
            run(["bash", "-eo", "pipefail", "-c", self.source["preBuild"]], str(project), {})
            done.touch()
        settings = {
            key: expand(value, env) if isinstance(value, str) else [expand(v, env) for v in value]
            for key, value in self.config_settings.items()
        }
        backend = backend_of(project, Path(self.tools["python"], "bin/python3"), run)
        (work / "dist").mkdir(exist_ok=True)
        try:
            return work / "dist" / backend.build_wheel(str(work / "dist"), settings)
        except BackendUnavailable as error:
            raise BuildError(f"{error.traceback}{error}. Add it to `build-requires`.") from error

    def _run_showing_errors(self, command: Sequence[str], cwd: str, env: dict[str, str]) -> None:
        """Nix shows only the last lines of a log, and the cause is usually far above them."""
        first: dict[int, str] = {}
        with subprocess.Popen(
            command,
            cwd=cwd,
            env=env | {"PYTHONUNBUFFERED": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as process:
            for line in process.stdout or ():
                sys.stderr.write(line)
                for rank, pattern in enumerate(_ERRORS):
                    if pattern.search(line[:1000]):
                        first.setdefault(rank, line.strip().replace(f"{cwd}/", "")[:400])
        if process.returncode:
            cause = f" Its first error:\n  {first[min(first)]}" if first else ""
            raise BuildError(
                f"{self.name} did not build.{cause}\n"
                f"The whole log: nixgen log {self.name}\n"
                f"Its source tree and tools: nixgen shell --build {self.name}"
            )
