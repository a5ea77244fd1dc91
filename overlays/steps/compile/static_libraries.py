"""conda-forge's `ar` records when and by whom each member of a static library was built."""

_MAGIC = b"!<arch>\n"
_HEADER_SIZE = 60
_TIME_OWNER_GROUP_AND_MODE = b"0           0     0     644     "


def without_stamps(content: bytes) -> bytes:
    """A static library with constants in its headers. Any other file stays as it is."""
    if not content.startswith(_MAGIC):
        return content
    archive, at = bytearray(content), len(_MAGIC)
    while (size := archive[at + 48 : at + 58].strip()).isdigit():
        archive[at + 16 : at + 48] = _TIME_OWNER_GROUP_AND_MODE
        at += _HEADER_SIZE + int(size) + int(size) % 2
    return bytes(archive)
