"""Removes store paths of build tools, as in `__FILE__`, which would pull them into the image."""

import re
from collections.abc import Callable
from pathlib import Path

from ..lib.step import exported_closure


def reference_remover(kept: list[str]) -> Callable[[bytes], bytes]:
    """A filter that blanks the hash of each store path that the build saw, except `kept`."""
    hashes = {Path(path).name[:32].encode() for path in exported_closure() - set(kept)}

    def blank(found: re.Match[bytes]) -> bytes:
        return b"/" + b"e" * 32 + b"-" if found[1] in hashes else found[0]

    return lambda content: re.sub(rb"/([0-9a-z]{32})-", blank, content)
