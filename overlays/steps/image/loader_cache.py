"""Writes /etc/ld.so.cache. ldconfig cannot: without a sandbox it adds the host's libraries."""

import re
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..lib.elf import read_elf

_HEADER = struct.Struct("<20sIIB3xI12x")
_ENTRY = struct.Struct("<iIIIQ")
_LITTLE_ENDIAN = 2


def libraries_in(folder: Path, elf_machine: str) -> Iterator[Path]:
    """Those that ldconfig would list."""
    for path in sorted([*folder.glob("lib*.so*"), *folder.glob("ld-*.so*")]):
        elf = read_elf(path, elf_machine) if path.is_file() else None
        if elf and is_listed(path.name, elf.soname):
            yield path


def is_listed(name: str, soname: str | None) -> bool:
    return name.startswith(("lib", "ld-")) and (name == soname or name.endswith(".so"))


def loader_cache(paths: Iterable[Path], flags: int) -> bytes:
    """Of two libraries with one name, the earlier wins."""
    libraries: dict[str, Path] = {}
    for path in paths:
        libraries.setdefault(path.name, path)

    start = _HEADER.size + _ENTRY.size * len(libraries)
    entries, strings = bytearray(), bytearray()
    for name in sorted(libraries, key=_loader_order, reverse=True):
        text = bytes(libraries[name])
        offset = start + len(strings)
        entries += _ENTRY.pack(flags, offset + len(text) - len(name), offset, 0, 0)
        strings += text + b"\0"
    header = _HEADER.pack(b"glibc-ld.so.cache1.1", len(libraries), len(strings), _LITTLE_ENDIAN, 0)
    return header + entries + strings


def _loader_order(name: str) -> list[tuple[int, int]]:
    """The order of the loader's binary search: numbers by value, and after all other characters."""
    return [
        (1, int(part)) if part.isdigit() else (0, ord(part)) for part in re.findall(r"\d+|.", name)
    ]
