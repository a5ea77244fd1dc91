"""The entries of a layer, and the one form in which they are written to a tar file."""

import posixpath
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..lib.step import BuildError

END = bytes(2 * tarfile.BLOCKSIZE)

# The time of every file in the Nix store, and in dockerTools' layers.
_MTIME = 1
_CHUNK = 1 << 20


class Extent(NamedTuple):
    """Some bytes of a file."""

    file: str
    start: int
    size: int


@dataclass(frozen=True, slots=True)
class Node:
    """One entry, with no time, name or number from this machine."""

    path: str
    kind: bytes
    mode: int
    uid: int = 0
    gid: int = 0
    link: str = ""
    content: bytes | Extent = b""
    wheel: str | None = None
    """The wheel that it was installed from."""

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.size

    @property
    def padding(self) -> bytes:
        return bytes(-self.size % tarfile.BLOCKSIZE)

    def header(self) -> bytes:
        header = tarfile.TarInfo(self.path.lstrip("/"))
        header.type, header.mode, header.mtime = self.kind, self.mode, _MTIME
        header.uid, header.gid, header.size = self.uid, self.gid, self.size
        header.linkname = _relative(self.link, self.path)
        return header.tobuf(tarfile.GNU_FORMAT, "utf-8")

    def chunks(self) -> Iterator[bytes]:
        if isinstance(self.content, bytes):
            yield self.content
            return
        with Path(self.content.file).open("rb") as file:
            file.seek(self.content.start)
            for done in range(0, self.size, _CHUNK):
                yield file.read(min(_CHUNK, self.size - done))


def folder(path: str, mode: int = 0o755, uid: int = 0, gid: int = 0) -> Node:
    return Node(path, tarfile.DIRTYPE, mode, uid, gid)


def link(path: str, target: str, uid: int = 0, gid: int = 0) -> Node:
    return Node(path, tarfile.SYMTYPE, 0o777, uid, gid, link=target)


def file(path: str, content: bytes | Extent, mode: int, uid: int = 0, gid: int = 0) -> Node:
    return Node(path, tarfile.REGTYPE, mode, uid, gid, content=content)


def from_header(header: tarfile.TarInfo, content: Extent) -> Node:
    """An entry of another tar file, whose bytes are at `content` if it has any."""
    path, owner = absolute(header.name), (header.uid, header.gid)
    if header.isdir():
        return folder(path, header.mode, *owner)
    if header.issym():
        return link(path, header.linkname, *owner)
    if header.isfile():
        return file(path, content, header.mode, *owner)
    raise BuildError(f"{path} is no file, folder or symbolic link")


def absolute(name: str) -> str:
    return posixpath.normpath(f"/{name.lstrip('/')}")


def in_order(nodes: Iterable[Node]) -> list[Node]:
    """Sorted, and with every parent. The first node for a path wins, and a file hides a tree."""
    by_path: dict[str, Node] = {}
    for node in nodes:
        by_path.setdefault(node.path, node)
    for path in list(by_path):
        while (path := posixpath.dirname(path)) not in by_path:
            by_path[path] = folder(path)
    by_path.pop("/", None)

    ordered, folders = [], {"/"}
    for path in sorted(by_path, key=lambda path: path.split("/")):
        if posixpath.dirname(path) in folders:
            ordered.append(by_path[path])
            if by_path[path].kind == tarfile.DIRTYPE:
                folders.add(path)
    return ordered


def write_tar(out: Path, nodes: Iterable[Node]) -> None:
    with out.open("wb") as stream:
        for node in in_order(nodes):
            stream.write(node.header())
            stream.writelines(node.chunks())
            stream.write(node.padding)
        stream.write(END)


def read_tar(archive: str) -> Iterator[Node]:
    with tarfile.open(archive) as headers:
        for header in headers:
            yield from_header(header, Extent(archive, header.offset_data, header.size))


def _relative(target: str, link: str) -> str:
    """Makes a link relative, as container hooks follow links from the host, outside the root.

    The result climbs all the way to the root. A shorter one would mislead programs that resolve a
    link as text, such as Python, when they reach it through a linked folder such as /bin.
    """
    if not target.startswith("/"):
        return target
    depth = posixpath.normpath(link.lstrip("/")).count("/")
    return "../" * depth + target.lstrip("/") or "."
