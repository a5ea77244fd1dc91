"""Reads a zip's members strictly enough that their deflate streams can be copied into a layer."""

import os
import struct
import zipfile
from collections.abc import Iterator
from functools import partial

from isal import igzip_lib, isal_zlib

from .step import BuildError

_CHUNK = 1 << 20
# A member's own header, up to the lengths of its name and its extra field.
_LOCAL_HEADER = struct.Struct("<26xHH")


def stored_bytes(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """The member as it lies in the archive, which may be compressed."""
    assert archive.fp is not None
    read = partial(os.pread, archive.fp.fileno())
    lengths = _LOCAL_HEADER.unpack(read(_LOCAL_HEADER.size, member.header_offset))
    start = member.header_offset + _LOCAL_HEADER.size + sum(lengths)
    for done in range(0, member.compress_size, _CHUNK):
        yield read(min(_CHUNK, member.compress_size - done), start + done)


def contents(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Raises unless the member has exactly the sizes and the CRC that the archive states."""
    size = crc = 0
    for chunk in _decompressed(archive, member):
        size, crc = size + len(chunk), isal_zlib.crc32(chunk, crc)
        if size > member.file_size:
            break
        yield chunk
    if size != member.file_size:
        raise _damaged(member, "does not have its stated size")
    if crc != member.CRC:
        raise _damaged(member, "does not have its stated CRC")


def _decompressed(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    if member.compress_type == zipfile.ZIP_STORED:
        yield from stored_bytes(archive, member)
    elif member.compress_type == zipfile.ZIP_DEFLATED:
        yield from _inflated(archive, member)
    else:
        with archive.open(member) as stream:
            yield from iter(partial(stream.read, _CHUNK), b"")


def _inflated(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE)
    try:
        for chunk in stored_bytes(archive, member):
            yield inflater.decompress(chunk, _CHUNK)
            # Not `needs_input`, which can be true while output is still held back.
            while not inflater.eof and (held := inflater.decompress(b"", _CHUNK)):
                yield held
    except igzip_lib.IsalError as error:  # type: ignore[misc]
        raise _damaged(member, f"cannot be inflated ({error})") from None
    except EOFError:
        pass
    else:
        if member.compress_size == 0 or (inflater.eof and not inflater.unused_data):
            return
    raise _damaged(member, "does not have its stated compressed size")


def _damaged(member: zipfile.ZipInfo, how: str) -> BuildError:
    return BuildError(f"its member {member.filename} {how}")
