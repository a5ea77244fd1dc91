"""Reads `ar` archives, the format of static libraries and of .deb files.

The steps' Python has no library for this.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

MAGIC = b"!<arch>\n"

# A member is a header of text fields, then its bytes, padded to an even size.
_HEADER_SIZE = 60
_NAME, _SIZE = slice(0, 16), slice(48, 58)
_METADATA_OFFSET = 16


@dataclass(frozen=True)
class Member:
    name: bytes
    metadata_offset: int
    """Where the archive has the member's time, owner, group and mode."""


def members(archive: BinaryIO) -> Iterator[Member]:
    """Yields each member with `archive` positioned at its bytes. Raises ValueError on damage."""
    end, offset = archive.seek(0, os.SEEK_END), len(MAGIC)
    while offset < end:
        archive.seek(offset)
        header = archive.read(_HEADER_SIZE)
        size = header[_SIZE].strip()
        if not size.isdigit() or offset + _HEADER_SIZE + int(size) > end:
            raise ValueError("it is cut off or damaged")
        yield Member(header[_NAME].rstrip(b" /"), offset + _METADATA_OFFSET)
        offset += _HEADER_SIZE + int(size) + int(size) % 2
