"""Builds a Python source package and installs the result."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .python_build import PythonBuild
from .step import exported_closure, run_step, snake_case
from .trees import remove
from .wheels import install_wheel


def main(out: Path, build: dict[str, Any], interpreter: str, keep: list[str]) -> None:
    # Compilers record paths, and $out is the only one that is the same with and without a sandbox.
    work = out / ".build"
    wheel = PythonBuild(**snake_case(build)).build(work)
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
