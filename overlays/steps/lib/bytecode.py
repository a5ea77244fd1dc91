"""Compiling Python sources ahead of time, as a read-only store cannot cache them later."""

import os
import subprocess
from pathlib import Path

from .step import BuildError, clean_environment


def site_packages(prefix: Path) -> Path:
    """The folder for packages in a Python prefix, relative to it."""
    library = next(path for path in prefix.glob("lib/python3.*") if not path.is_symlink())
    return library.relative_to(prefix) / "site-packages"


def compile_bytecode(python: Path, folder: Path) -> None:
    for stale in folder.rglob("__pycache__/*.pyc"):
        stale.unlink()
    # Python 3.6 records a source's time, so that must be the one that the store will give it.
    for source in folder.rglob("*.py"):
        os.utime(source, (1, 1), follow_symlinks=False)
    # One process: the bytes of a .pyc depend on what its process compiled before.
    # SOURCE_DATE_EPOCH selects hash-checked files, which have no time and notice an edited source.
    status = subprocess.run(
        [python, "-W", "ignore", "-m", "compileall", "-qq", folder],
        env=clean_environment() | {"SOURCE_DATE_EPOCH": "1"},
        cwd="/",
    ).returncode
    # Status 1 is a file that is not valid Python, such as a template. pip skips those too.
    if status not in (0, 1):
        raise BuildError(f"{python} ended with status {status} while compiling {folder}")
