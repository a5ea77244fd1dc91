"""A tar file of entries for the image's root, with the owners and modes that the store lacks."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from .step import run_step
from .tar import TarWriter
from .trees import is_real_directory, link_text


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
    exclude: list[str] = field(default_factory=list)
    # A parent folder that nobody asked for yields to one that a copied tree brings.
    implied: bool = False

    @property
    def is_folder(self) -> bool:
        if self.source is not None:
            return is_real_directory(Path(self.source))
        return self.text is None and self.link is None


def write_archive(out: Path, entries: list[Entry]) -> None:
    """Where two entries name one path, the one with the longer `at` wins."""
    by_path: dict[PurePosixPath, Entry] = {}
    for entry in sorted(entries, key=lambda entry: (not entry.implied, len(entry.at))):
        by_path |= {PurePosixPath(item.at): item for item in _expanded(entry, PurePosixPath())}

    with out.open("wb") as stream, TarWriter(stream) as tar:
        for path, entry in sorted(by_path.items()):
            if all(by_path[folder].is_folder for folder in path.parents if folder in by_path):
                _add(tar, entry)


def _expanded(entry: Entry, relative: PurePosixPath) -> Iterator[Entry]:
    yield entry
    if entry.source is None or not entry.is_folder:
        return
    for child in Path(entry.source).iterdir():
        inner = relative / child.name
        if not any(_matches(inner, pattern) for pattern in entry.exclude):
            at = str(PurePosixPath(entry.at, child.name))
            yield from _expanded(replace(entry, at=at, source=str(child)), inner)


def _matches(path: PurePosixPath, pattern: str) -> bool:
    """As in .gitignore: a pattern with no slash inside matches a name at any depth."""
    pattern = pattern.rstrip("/")
    if "/" not in pattern:
        return fnmatchcase(path.name, pattern)
    return path.full_match(pattern.removeprefix("./").lstrip("/"))


def _add(tar: TarWriter, entry: Entry) -> None:
    owner = (entry.uid, entry.gid)
    mode = None if entry.mode is None else int(entry.mode, 8)
    source = None if entry.source is None else Path(entry.source)
    if entry.link is not None:
        tar.link(entry.at, entry.link, *owner)
    elif entry.text is not None:
        content = entry.text.encode() if isinstance(entry.text, str) else entry.text
        tar.file(entry.at, content, 0o644 if mode is None else mode, *owner)
    elif source is None:
        tar.directory(entry.at, 0o755 if mode is None else mode, *owner)
    elif source.is_symlink():
        tar.link(entry.at, link_text(source), *owner)
    elif source.is_dir():
        # Whoever may read the files of a tree may enter its folders.
        tar.directory(entry.at, 0o755 if mode is None else mode | (mode & 0o444) >> 2, *owner)
    else:
        usual = 0o755 if source.stat().st_mode & 0o100 else 0o644
        tar.file(entry.at, source, usual if mode is None else mode, *owner)


def main(out: Path, entries: list[dict[str, Any]]) -> None:
    write_archive(out, [Entry(**entry) for entry in entries])


if __name__ == "__main__":
    run_step(main)
