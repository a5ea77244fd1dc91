"""Walking, joining and writing file trees, always in sorted order."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path


def is_real_directory(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def link_text(link: Path) -> str:
    """The target exactly as written, which Path.readlink would normalise."""
    return os.readlink(link)  # noqa: PTH115


def walk(root: Path) -> Iterator[Path]:
    """`root` and everything below it, parents first, without following links."""
    yield root
    if is_real_directory(root):
        for child in sorted(root.iterdir()):
            yield from walk(child)


def regular_files(root: Path) -> Iterator[Path]:
    return (path for path in walk(root) if path.is_file() and not path.is_symlink())


def remove(path: Path) -> None:
    if is_real_directory(path):
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_program(path: Path, content: bytes) -> None:
    """Replaces `path` itself, never the file that it links to."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(content)
    path.chmod(0o755)


def join(sources: Sequence[Path], target: Path, must_be_real: Callable[[Path], bool]) -> None:
    """Fills `target` with links to what `sources` hold. What is there, then the earliest, wins.

    A folder that only one source has becomes one link, unless `must_be_real` says otherwise.
    """
    target.mkdir(parents=True, exist_ok=True)
    offers: dict[str, list[Path]] = {}
    for source in sources:
        for child in source.iterdir():
            offers.setdefault(child.name, []).append(child)

    for name, offered in sorted(offers.items()):
        place, first = target / name, offered[0]
        folders = [path for path in offered if is_real_directory(path)]
        if place.is_symlink() or place.exists():
            if is_real_directory(place):
                join(folders, place, must_be_real)
        elif first in folders and (len(folders) > 1 or must_be_real(place)):
            join(folders, place, must_be_real)
        else:
            # A link keeps its text, so that `python -> python3.12` stays inside the new tree.
            place.symlink_to(link_text(first) if first.is_symlink() else first)
