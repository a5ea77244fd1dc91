"""Git LFS keeps a file's content on a server, and leaves a pointer in the repository."""

import re
from pathlib import Path

from .step import BuildError
from .trees import regular_files

_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\r?\n(ext-.*\n)*oid sha256:")
_LONGEST_POINTER = 1024


def is_lfs_pointer(content: bytes) -> bool:
    return len(content) < _LONGEST_POINTER and bool(_POINTER.match(content))


def refuse_installed_pointers(name: str, source: Path, out: Path) -> None:
    """Those that a build leaves behind, such as test data, do no harm."""
    if not source.is_dir():
        return
    small = (file for file in regular_files(out) if file.stat().st_size < _LONGEST_POINTER)
    pointers = [str(file.relative_to(out)) for file in small if is_lfs_pointer(file.read_bytes())]
    if pointers:
        raise BuildError(
            f"{name} installs Git LFS pointers in place of these files: {', '.join(pointers)}."
            " Take it from a release that holds their content, or from a `path` after"
            " `git lfs pull`, or remove them in its table's `pre-build`."
        )
