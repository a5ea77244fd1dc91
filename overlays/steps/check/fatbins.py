"""Lists the GPU targets that a file has code for, without the toolkit's cuobjdump.

`nixgen lock` reads prebuilt files with this too, so it needs only the standard library.
"""

import struct
from collections.abc import Iterator
from typing import BinaryIO

ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"

_FATBIN_MAGIC = 0xBA55ED50
# Its magic number, its own size, and the size of the entries that follow.
_FATBIN_HEADER = struct.Struct("<I2xHQ")
# Its kind, its own size, the size of its code, the GPU's number, and flags.
_ENTRY_HEADER = struct.Struct("<H2xIQ12xI8xQ")
_KINDS = {1: "compute", 2: "sm"}
_SUFFIX_FLAGS = {"a": 1 << 20, "f": 1 << 21}
_ALIGNMENT = 8


def sections_of(file: BinaryIO) -> dict[str, range]:
    """Where each section is in the file. Empty unless that is a whole 64-bit ELF file."""
    if _read(file, 0, len(ELF_64_LITTLE_ENDIAN)) != ELF_64_LITTLE_ENDIAN:
        return {}
    try:
        table, entry_size, count, names_index = struct.unpack("<40xQ10xHHH", _read(file, 0, 64))
        headers = [
            struct.unpack("<I20xQQ", _read(file, table + index * entry_size, 40))
            for index in range(count)
        ]
        names = _read(file, *headers[names_index][1:])
    except (struct.error, IndexError):
        return {}
    return {
        names[name:].partition(b"\0")[0].decode(errors="replace"): range(start, start + size)
        for name, start, size in headers
    }


def section_bytes(file: BinaryIO, name: str) -> bytes:
    place = sections_of(file).get(name)
    return _read(file, place.start, place.stop - place.start) if place else b""


def targets_of(file: BinaryIO) -> set[str]:
    """Names such as `sm_90a` for machine code and `compute_90` for PTX."""
    section = sections_of(file).get(".nv_fatbin", range(0))
    return {target for entries in _fatbins(file, section) for target in _targets(file, entries)}


def _fatbins(file: BinaryIO, section: range) -> Iterator[range]:
    """The linker puts one for each object file in the section, with padding between them."""
    position = section.start
    while position < section.stop and (header := _unpacked(file, position, _FATBIN_HEADER)):
        magic, header_size, size = header
        if magic == _FATBIN_MAGIC and header_size:
            start, position = position + header_size, position + header_size + size
            yield range(start, min(position, section.stop))
        else:
            position += _ALIGNMENT - (position - section.start) % _ALIGNMENT


def _targets(file: BinaryIO, entries: range) -> Iterator[str]:
    position = entries.start
    while position < entries.stop and (header := _unpacked(file, position, _ENTRY_HEADER)):
        kind, header_size, size, number, flags = header
        if kind in _KINDS:
            suffix = next((name for name, flag in _SUFFIX_FLAGS.items() if flags & flag), "")
            yield f"{_KINDS[kind]}_{number}{suffix}"
        position += max(header_size + size, _ENTRY_HEADER.size)


def _unpacked(file: BinaryIO, position: int, layout: struct.Struct) -> tuple[int, ...] | None:
    content = _read(file, position, layout.size)
    return layout.unpack(content) if len(content) == layout.size else None


def _read(file: BinaryIO, position: int, size: int) -> bytes:
    # A damaged header may state any position or size.
    end = file.seek(0, 2)
    return file.read(min(size, end - file.seek(min(position, end))))
