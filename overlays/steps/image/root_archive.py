"""A tar file of entries for the image's root, with the owners and modes that the store lacks."""

import os
import posixpath
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from ..lib.step import run_step
from ..lib.trees import is_real_directory, link_text
from .tar import Extent, Node, file, folder, link, write_tar


@dataclass(frozen=True)
class Entry:
    """A file (`text` or `source`), a tree (`source`), a `link`, or else a folder."""

    at: str
    text: str | bytes | None = None
    source: str | None = None
    link: str | None = None
    mode: str | None = None
    uid: int = 0
    gid: int = 0
    # Where `source` is in the project, if it is the project's.
    local: str | None = None
    # Only for a fetched tree: a local one has been filtered already.
    exclude: list[dict[str, Any]] = field(default_factory=list)
    # A parent folder that nixgen added. The same folder in a copied tree replaces it.
    implied: bool = False

    @cached_property
    def is_folder(self) -> bool:
        if self.source is not None:
            return is_real_directory(Path(self.source))
        return self.text is None and self.link is None


def entries_by_path(entries: list[Entry]) -> dict[PurePosixPath, Entry]:
    """One entry for each file of a tree. Of two entries for a path, the longer `at` wins."""
    by_path: dict[PurePosixPath, Entry] = {}
    for entry in sorted(entries, key=lambda entry: (not entry.implied, len(entry.at))):
        by_path |= {PurePosixPath(item.at): item for item in _expanded(entry, "")}
    return {
        path: entry
        for path, entry in sorted(by_path.items())
        if all(by_path[parent].is_folder for parent in path.parents if parent in by_path)
    }


def nodes_of(entries: list[Entry]) -> Iterator[Node]:
    return map(_node, entries_by_path(entries).values())


def _expanded(entry: Entry, inner: str) -> Iterator[Entry]:
    yield entry
    if entry.source is None or not entry.is_folder:
        return
    for child in os.scandir(entry.source):
        path = posixpath.join(inner, child.name)
        if not _is_excluded(path, child.is_dir(follow_symlinks=False), entry.exclude):
            at = posixpath.join(entry.at, child.name)
            local = entry.local and posixpath.normpath(f"{entry.local}/{child.name}")
            yield from _expanded(replace(entry, at=at, source=child.path, local=local), path)


def _is_excluded(path: str, is_folder: bool, patterns: list[dict[str, Any]]) -> bool:
    """Each pattern's `regex` matches a path's bytes, read as Latin-1 and followed by "/-"."""
    for pattern in reversed(patterns):
        name = os.fsencode(path if pattern["isAnchored"] else posixpath.basename(path))
        applies = is_folder or not pattern["isForFolders"]
        if applies and re.fullmatch(pattern["regex"], f"{name.decode('latin-1')}/-", re.DOTALL):
            return not pattern["isNegated"]
    return False


def _node(entry: Entry) -> Node:
    at, owner = posixpath.normpath(entry.at), (entry.uid, entry.gid)
    mode = None if entry.mode is None else int(entry.mode, 8)
    if entry.link is not None:
        return link(at, entry.link, *owner)
    if entry.text is not None:
        content = entry.text.encode() if isinstance(entry.text, str) else entry.text
        return file(at, content, 0o644 if mode is None else mode, *owner)
    if entry.source is None:
        return folder(at, 0o755 if mode is None else mode, *owner)
    status = os.lstat(entry.source)
    if stat.S_ISLNK(status.st_mode):
        return link(at, link_text(entry.source), *owner)
    if stat.S_ISDIR(status.st_mode):
        # Whoever may read the files of a tree may enter its folders.
        return folder(at, 0o755 if mode is None else mode | (mode & 0o444) >> 2, *owner)
    usual = 0o755 if status.st_mode & 0o100 else 0o644
    return file(
        at, Extent(entry.source, 0, status.st_size), usual if mode is None else mode, *owner
    )


def main(out: Path, entries: list[dict[str, Any]]) -> None:
    write_tar(out, nodes_of([Entry(**entry) for entry in entries]))


if __name__ == "__main__":
    run_step(main)
