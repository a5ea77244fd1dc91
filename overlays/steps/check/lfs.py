"""Git LFS keeps a file's content on a server, and leaves a pointer in the repository."""

import re

_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\r?\n(ext-.*\n)*oid sha256:")
LONGEST_POINTER = 1024


def is_lfs_pointer(content: bytes) -> bool:
    return len(content) < LONGEST_POINTER and bool(_POINTER.match(content))
