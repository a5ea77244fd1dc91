"""conda-forge's `ar` records when and by whom each member of a static library was built."""

import contextlib
import io

from ..lib.ar import MAGIC, members

_TIME_OWNER_GROUP_AND_MODE = b"0           0     0     644     "


def without_stamps(content: bytes) -> bytes:
    """A static library with constants in its headers. Any other file stays as it is."""
    if not content.startswith(MAGIC):
        return content
    archive = io.BytesIO(content)
    with contextlib.suppress(ValueError):  # Packages ship damaged archives as test data.
        for member in members(archive):
            archive.seek(member.metadata_offset)
            archive.write(_TIME_OWNER_GROUP_AND_MODE)
    return archive.getvalue()
