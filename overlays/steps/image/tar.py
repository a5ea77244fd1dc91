"""Everything that makes a tar file the same on every machine."""

import io
import posixpath
import tarfile
from pathlib import Path
from types import TracebackType
from typing import IO, Protocol, Self

# The time of every file in the Nix store, and in dockerTools' layers.
_MTIME = 1


class Sink(Protocol):
    def write(self, data: bytes, /) -> int: ...
    def tell(self) -> int: ...


class TarWriter:
    """Writes entries in the order given, with no time, name or number from this machine."""

    def __init__(self, sink: Sink) -> None:
        self._tar = tarfile.TarFile(
            fileobj=sink,  # type: ignore[arg-type]
            mode="w",
            format=tarfile.GNU_FORMAT,
            copybufsize=1 << 20,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        self._tar.close()

    def directory(self, name: str, mode: int, owner: int = 0, group: int = 0) -> None:
        self._tar.addfile(_header(name, tarfile.DIRTYPE, mode, owner, group))

    def link(self, name: str, target: str, owner: int = 0, group: int = 0) -> None:
        header = _header(name, tarfile.SYMTYPE, 0o777, owner, group)
        header.linkname = _relative(target, name)
        self._tar.addfile(header)

    def file(
        self, name: str, content: bytes | Path, mode: int, owner: int = 0, group: int = 0
    ) -> None:
        header = _header(name, tarfile.REGTYPE, mode, owner, group)
        header.size = len(content) if isinstance(content, bytes) else content.stat().st_size
        with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as stream:
            self._tar.addfile(header, stream)

    def copy(self, entry: tarfile.TarInfo, content: IO[bytes] | None) -> None:
        """Writes an entry of another tar file as this writer would have."""
        if entry.issym():
            self.link(entry.name, entry.linkname, entry.uid, entry.gid)
        else:
            header = _header(entry.name, entry.type, entry.mode, entry.uid, entry.gid)
            header.size, header.linkname = entry.size, entry.linkname.lstrip("/")
            self._tar.addfile(header, content)


def _relative(target: str, link: str) -> str:
    """Makes a link relative, as container hooks follow links from the host, outside the root.

    The result climbs all the way to the root. A shorter one would mislead programs that resolve a
    link as text, such as Python, when they reach it through a linked folder such as /bin.
    """
    if not target.startswith("/"):
        return target
    depth = posixpath.normpath(link.lstrip("/")).count("/")
    return "../" * depth + target.lstrip("/") or "."


def _header(name: str, kind: bytes, mode: int, owner: int, group: int) -> tarfile.TarInfo:
    header = tarfile.TarInfo(name.lstrip("/"))
    header.type, header.mode, header.mtime = kind, mode, _MTIME
    header.uid, header.gid = owner, group
    return header
