"""Builds a Python source package and installs the result."""

from pathlib import Path
from typing import Any

from ..lib.step import run_step, snake_case
from ..lib.trees import remove
from ..python.wheels import install_wheel
from .failure import reporting_failure
from .python_build import PythonBuild
from .references import reference_remover
from .static_libraries import without_stamps


def main(out: Path, build: dict[str, Any], interpreter: str, keep: list[str]) -> None:
    # Compilers record paths, and $out is the only one that is the same with and without a sandbox.
    work = out / ".build"
    remove_references = reference_remover(keep)
    with reporting_failure(build["name"]):
        wheel = PythonBuild(**snake_case(build)).build(work)
        install_wheel(
            wheel, out, Path(interpreter), lambda data: without_stamps(remove_references(data))
        )
    remove(work)


if __name__ == "__main__":
    run_step(main)
