"""Wheels written byte by byte, in the forms that the zip format allows and in some that lie."""

import struct
import zlib
from dataclasses import dataclass

STORED, DEFLATED = 0, 8


@dataclass
class Member:
    name: str
    content: bytes
    method: int = DEFLATED
    level: int = 6
    is_zip64: bool = False
    has_descriptor: bool = False
    """Whether its CRC and sizes follow the data, as a writer that cannot seek leaves them."""
    is_executable: bool = False
    crc_error: int = 0
    size_error: int = 0
    trailing: bytes = b""

    @property
    def stored(self):
        if self.method == STORED:
            return self.content + self.trailing
        return zlib.compress(self.content, self.level, wbits=-15) + self.trailing


def wheel_of(name, members):
    info = f"{name}-1.0.dist-info"
    listed = "".join(f"{member.name},,\n" for member in members) + f"{info}/RECORD,,\n"
    described = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": listed,
    }
    # The metadata goes first, as uv streams a wheel up to it and cannot pass every odd member.
    members = [*(Member(f"{info}/{n}", text.encode()) for n, text in described.items()), *members]
    body, directory = b"", b""
    for member in members:
        local, central = _records(member, len(body))
        body, directory = body + local, directory + central
    count = len(members)
    end = struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, count, count, len(directory), len(body), 0)
    return body + directory + end


def _records(member, offset):
    name, stored = member.name.encode(), member.stored
    crc = zlib.crc32(member.content) ^ member.crc_error
    sizes = (len(stored), len(member.content) + member.size_error)
    extra = struct.pack("<2H2Q", 1, 16, *reversed(sizes)) if member.is_zip64 else b""
    stated = (crc, *((0xFFFFFFFF,) * 2 if member.is_zip64 else sizes))

    def header(facts):
        flags = 0x800 | 8 * member.has_descriptor
        return struct.pack(
            "<5H3I2H", 45, flags, member.method, 0, 33, *facts, len(name), len(extra)
        )

    local = (
        b"PK\3\4" + header((0, 0, 0) if member.has_descriptor else stated) + name + extra + stored
    )
    if member.has_descriptor:
        local += b"PK\7\10" + struct.pack("<I2Q" if member.is_zip64 else "<3I", crc, *sizes)
    mode = 0o100755 if member.is_executable else 0o100644
    rest = struct.pack("<3H2I", 0, 0, 0, mode << 16, offset)
    return local, b"PK\1\2\x2d\3" + header(stated) + rest + name + extra
