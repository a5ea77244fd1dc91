"""Builds a Python source package and installs the result."""

import re
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pyproject_hooks import BackendUnavailable

from .backend import backend_of
from .step import BuildError, exported_closure, run_step, snake_case
from .trees import remove
from .wheels import install_wheel
from .workspace import Source, Tools, expand, jobs_that_fit


def main(
    out: Path,
    source: dict[str, Any],
    tools: dict[str, Any],
    interpreter: str,
    version: str,
    env: dict[str, str],
    config_settings: dict[str, str | list[str]],
    gib_per_job: float,
    keep: list[str],
) -> None:
    # Compilers record paths, and $out is the only one that is the same with and without a sandbox.
    work = out / ".build"
    defaults = Tools(**tools).environment(work, jobs_that_fit(gib_per_job))
    # A git source comes without the history from which setuptools-scm takes its version.
    defaults["SETUPTOOLS_SCM_PRETEND_VERSION"] = version
    variables = defaults | {name: expand(value, defaults) for name, value in env.items()}
    settings = {
        key: expand(value, defaults)
        if isinstance(value, str)
        else [expand(item, defaults) for item in value]
        for key, value in config_settings.items()
    }
    project = Source(**snake_case(source)).prepare(work, variables)

    def run_hook(command: Sequence[str], cwd: str, extra_environ: dict[str, str]) -> None:
        if subprocess.run(command, cwd=cwd, env=variables | extra_environ).returncode:
            raise BuildError("the package's build failed; its output is above")

    backend = backend_of(project, Path(tools["python"], "bin/python3"), run_hook)
    (work / "dist").mkdir()
    try:
        wheel = work / "dist" / backend.build_wheel(str(work / "dist"), settings)
    except BackendUnavailable as error:
        raise BuildError(f"{error}. Add it to `build-requires`.\n{error.traceback}") from error
    install_wheel(wheel, out, Path(interpreter), _forgetting(exported_closure() - set(keep)))
    remove(work)


def _forgetting(store_paths: set[str]) -> Callable[[bytes], bytes]:
    """Blanks mentions of build tools, as in `__FILE__`, which would pull them into the image."""
    hashes = {Path(path).name[:32].encode() for path in store_paths}

    def blank(found: re.Match[bytes]) -> bytes:
        return b"/" + b"e" * 32 + b"-" if found[1] in hashes else found[0]

    return lambda content: re.sub(rb"/([0-9a-z]{32})-", blank, content)


if __name__ == "__main__":
    run_step(main)
