"""Builds a Python source package and installs the result."""

from pathlib import Path
from typing import Any

from ..lib.lfs import refuse_installed_pointers
from ..lib.step import run_step, snake_case
from ..lib.trees import remove
from ..python.wheels import install_wheel
from .python_build import PythonBuild
from .references import forgetting_all_but
from .static_libraries import without_stamps


def main(out: Path, build: dict[str, Any], interpreter: str, keep: list[str]) -> None:
    # Compilers record paths, and $out is the only one that is the same with and without a sandbox.
    work = out / ".build"
    wheel = PythonBuild(**snake_case(build)).build(work)
    forget = forgetting_all_but(keep)
    install_wheel(wheel, out, Path(interpreter), lambda content: without_stamps(forget(content)))
    remove(work)
    refuse_installed_pointers(build["name"], Path(build["source"]["path"]), out)


if __name__ == "__main__":
    run_step(main)
