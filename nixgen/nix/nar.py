"""The hash that Nix gives a tree: SHA-256 over its Nix archive (NAR)."""

import hashlib
import os
import struct
from collections.abc import Iterator
from pathlib import Path

from nixgen.overlays.steps.lib.trees import link_text


def nar_sha256(root: Path) -> str:
    digest = hashlib.sha256(_length_prefixed(b"nix-archive-1"))
    for field in _fields(root):
        digest.update(_length_prefixed(field))
    return digest.hexdigest()


def _length_prefixed(field: bytes) -> bytes:
    return struct.pack("<Q", len(field)) + field + b"\0" * (-len(field) % 8)


def _fields(path: Path) -> Iterator[bytes]:
    yield from (b"(", b"type")
    if path.is_symlink():
        yield from (b"symlink", b"target", os.fsencode(link_text(path)))
    elif path.is_dir():
        yield b"directory"
        for child in sorted(path.iterdir(), key=bytes):
            yield from (b"entry", b"(", b"name", os.fsencode(child.name), b"node")
            yield from _fields(child)
            yield b")"
    else:
        yield b"regular"
        if path.stat().st_mode & 0o100:
            yield from (b"executable", b"")
        yield from (b"contents", path.read_bytes())
    yield b")"
