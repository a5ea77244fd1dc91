"""Reads the files of a Debian package."""

import tarfile
from typing import BinaryIO

from .ar import members


def open_deb(package: BinaryIO) -> tarfile.TarFile:
    """The package's files as a tar stream. Raises ValueError if it cannot be read."""
    for member in members(package):
        # nixgen reads packages when it locks too, and Python has zstd only from 3.14 on.
        if member.name == b"data.tar.zst":
            raise ValueError("it is packed with zstd")
        if member.name.startswith(b"data.tar"):
            return tarfile.open(fileobj=package, mode="r|*")
    raise ValueError("it is cut off or damaged")
