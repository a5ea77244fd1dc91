"""Reads files from a conda package without installing it."""

import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO

import zstandard


def read_files(archive: Path, *patterns: str) -> dict[str, bytes]:
    """The regular files that match `patterns`, which are either all in `info/` or all outside."""
    return {
        name: file.read()
        for name, file in members_of(archive, of_info=patterns[0].startswith("info/"))
        if any(fnmatchcase(name, pattern) for pattern in patterns)
    }


def members_of(archive: Path, *, of_info: bool = False) -> Iterator[tuple[str, IO[bytes]]]:
    """Its regular files. Each can be read only until the next is taken."""
    with ExitStack() as opened:
        stream: IO[bytes] = opened.enter_context(archive.open("rb"))
        if zipfile.is_zipfile(archive):
            parts = opened.enter_context(zipfile.ZipFile(stream))
            part = "info-" if of_info else "pkg-"
            packed = parts.open(next(name for name in parts.namelist() if name.startswith(part)))
            stream = opened.enter_context(zstandard.ZstdDecompressor().stream_reader(packed))
        tar = opened.enter_context(tarfile.open(fileobj=stream, mode="r|*"))
        for member in tar:
            if member.isfile() and (file := tar.extractfile(member)):
                yield member.name, file
