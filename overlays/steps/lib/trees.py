"""Walking, joining and writing file trees, always in sorted order."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path


def is_real_directory(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def link_text(link: str | Path) -> str:
    """The target exactly as written, which Path.readlink would normalise."""
    return os.readlink(link)  # noqa: PTH115


def entries_below(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    """Parents first, without following links. An entry knows its kind without a system call."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        yield entry
        if entry.is_dir(follow_symlinks=False):
            yield from entries_below(entry.path)


def walk(root: Path) -> Iterator[Path]:
    """`root` and everything below it."""
    yield root
    if is_real_directory(root):
        yield from (Path(entry.path) for entry in entries_below(root))


def regular_files(root: Path) -> Iterator[Path]:
    return (Path(e.path) for e in entries_below(root) if e.is_file(follow_symlinks=False))


def open_folders(root: Path) -> None:
    """Makes them writable. A build leaves some that are not, as with `cp -r` from the store."""
    for folder in filter(is_real_directory, walk(root)):
        folder.chmod(folder.stat().st_mode | 0o700)


def remove(path: Path) -> None:
    if is_real_directory(path):
        try:
            shutil.rmtree(path)
        except PermissionError:
            open_folders(path)
            shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_program(path: Path, content: bytes) -> None:
    """Replaces `path` itself, never the file that it links to."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(content)
    path.chmod(0o755)


def join(sources: Sequence[str | Path], target: Path, must_be_real: Callable[[Path], bool]) -> None:
    """Fills `target` with links to the files of `sources`.

    A file that `target` already has stays; otherwise the first source that has it wins. A folder
    that only one source has becomes a single link, unless `must_be_real` says otherwise.
    """
    target.mkdir(parents=True, exist_ok=True)
    present = {entry.name: entry for entry in os.scandir(target)}
    candidates: dict[str, list[os.DirEntry[str]]] = {}
    for source in sources:
        for entry in os.scandir(source):
            candidates.setdefault(entry.name, []).append(entry)

    for name, entries in sorted(candidates.items()):
        first = entries[0]
        folders = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
        if name in present:
            if present[name].is_dir(follow_symlinks=False):
                join(folders, target / name, must_be_real)
        elif first.path in folders and (len(folders) > 1 or must_be_real(target / name)):
            join(folders, target / name, must_be_real)
        else:
            # A link keeps its text, so that `python -> python3.12` stays inside the new tree.
            text = link_text(first.path) if first.is_symlink() else first.path
            os.symlink(text, f"{target}/{name}")  # noqa: PTH211
