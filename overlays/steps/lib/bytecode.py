"""Compiling Python sources ahead of time, as a read-only store cannot cache them later."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .machine import cores
from .step import BuildError, clean_environment
from .trees import entries_below

# The bytes of a .pyc depend on what its process compiled before. So each batch has a process of
# its own, and the batches do not depend on the number of cores.
_BATCH = 200

# Files get their names at the end, or a batch could import what another has just written.
_DRAFT = ".pyc.draft"

# This may run under Python 3.6. Like pip, it skips a file that is not valid, such as a template.
_COMPILE = """
import importlib.util, py_compile, sys
folder, recorded_as = sys.argv[1:3]
for name in sys.argv[3:]:
    draft = importlib.util.cache_from_source(folder + name) + ".draft"
    try:
        py_compile.compile(folder + name, draft, recorded_as + name, doraise=True)
    except py_compile.PyCompileError:
        pass
"""


def site_packages(prefix: Path) -> Path:
    """The folder for packages in a Python prefix, relative to it."""
    library = next(path for path in prefix.glob("lib/python3.*") if not path.is_symlink())
    return library.relative_to(prefix) / "site-packages"


def compile_bytecode(python: Path, folder: Path, recorded_as: Path | None = None) -> None:
    """`recorded_as` is the name for `folder` in the bytecode. Python corrects it on import."""
    sources = []
    for entry in entries_below(folder) if folder.exists() else ():
        if entry.name.endswith(".pyc") and Path(entry.path).parent.name == "__pycache__":
            Path(entry.path).unlink()
        elif entry.name.endswith(".py") and entry.is_file():
            # Bytecode records its source's time, which must be the one in the store and the image.
            os.utime(entry.path, (1, 1), follow_symlinks=False)
            sources.append(entry.path.removeprefix(str(folder)))

    def compile_batch(start: int) -> None:
        command = [str(python), "-BS", "-W", "ignore", "-c", _COMPILE]
        command += [str(folder), str(recorded_as or folder), *sources[start : start + _BATCH]]
        status = subprocess.run(command, env=clean_environment(), cwd="/").returncode
        if status:
            raise BuildError(f"{python} ended with status {status} while compiling {folder}")

    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(compile_batch, range(0, len(sources), _BATCH)))
    for draft in list(folder.rglob(f"__pycache__/*{_DRAFT}")):
        draft.rename(draft.with_suffix(""))
