"""Writes gzip as a row of members, so that they compress in parallel or are copied from a zip."""

import ctypes
import struct
import zipfile
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from ..lib.machine import cores

_MEMBER_BYTES = 1 << 20
_LEVEL = 4
# Deflate, with no flags, no time and no system.
_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"

# Unlike the other fast compressors, a release of libdeflate gives the same bytes on every CPU.
_libdeflate = ctypes.CDLL("libdeflate.so.0")
_libdeflate.libdeflate_alloc_compressor.restype = ctypes.c_void_p
_libdeflate.libdeflate_gzip_compress.restype = ctypes.c_size_t
_libdeflate.libdeflate_gzip_compress_bound.restype = ctypes.c_size_t


class GzipMembers:
    """Where a member ends depends only on the bytes, and not on the sizes of the writes."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write
        self._plain = bytearray()
        self._pool = ThreadPoolExecutor(cores())
        self._compressing: deque[Future[bytes]] = deque()

    def write(self, data: bytes) -> None:
        self._plain += data
        while len(self._plain) >= _MEMBER_BYTES:
            self._start_member()
            self._write_finished(keep=min(2 * cores(), 32))

    def copy(self, member: zipfile.ZipInfo, deflate_stream: Iterable[bytes]) -> None:
        self.flush()
        self._write(_HEADER)
        for chunk in deflate_stream:
            self._write(chunk)
        self._write(struct.pack("<II", member.CRC, member.file_size % 2**32))

    def flush(self) -> None:
        self._write_finished(keep=0)
        if self._plain:
            self._write(_compressed(bytes(self._plain)))
            self._plain.clear()

    def _start_member(self) -> None:
        self._compressing.append(self._pool.submit(_compressed, bytes(self._plain[:_MEMBER_BYTES])))
        del self._plain[:_MEMBER_BYTES]

    def _write_finished(self, keep: int) -> None:
        while len(self._compressing) > keep:
            self._write(self._compressing.popleft().result())


def _compressed(data: bytes) -> bytes:
    compressor = ctypes.c_void_p(_libdeflate.libdeflate_alloc_compressor(_LEVEL))
    if not compressor:
        raise MemoryError
    size = ctypes.c_size_t(len(data))
    room = ctypes.c_size_t(_libdeflate.libdeflate_gzip_compress_bound(compressor, size))
    output = ctypes.create_string_buffer(room.value)
    length = _libdeflate.libdeflate_gzip_compress(compressor, data, size, output, room)
    _libdeflate.libdeflate_free_compressor(compressor)
    return ctypes.string_at(output, length)
