"""Which of a folder's files are the project's code, and which must stay out of an image."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import Self

from attrs import frozen

from nixgen.manifest.local.named import NamedPath, Use
from nixgen.manifest.local.rules import is_source
from nixgen.manifest.local.selection import Selection, select
from nixgen.manifest.local.tree import read_tree
from nixgen.overlays.steps.check.forbidden_files import head_of, is_secret
from nixgen.overlays.steps.check.lfs import is_lfs_pointer

# More than this, with no source file in it, is data or a checkpoint.
_MOST_BYTES = 20 * 10**6
_IN_AN_ENVIRONMENT = re.compile(r"(.+/)(pyvenv\.cfg|conda-meta/history)")


@frozen
class Code:
    files: list[str]
    left_out: list[str]
    """Files, and folders with a slash at the end. What .gitignore names is in neither list."""

    @classmethod
    def of(cls, root: Path) -> Self:
        found = select(read_tree(root), NamedPath((), ".", Use.COPIED))
        files = sorted([*found.files, *found.untracked])
        left_out: set[str] = set()
        for unwanted in (_tools_folders, _large, _unsafe, _broken_links):
            left_out.update(unwanted(found, files))
            files = [name for name in files if not _is_in(name, left_out)]
        return cls(files, sorted(n for n in left_out if not left_out.intersection(_folders_of(n))))

    @property
    def has_sources(self) -> bool:
        return any(is_source(name) or name.endswith(".ipynb") for name in self.files)


def as_pattern(name: str) -> str:
    """The line of a .gitignore that matches just this file or folder."""
    return "/" + re.sub(r"[][*?\\]| $", r"\\\g<0>", name)


def _tools_folders(found: Selection, files: list[str]) -> Iterator[str]:
    """Virtual environments, and the hidden folders in which programs keep their state."""
    for name in files:
        if environment := _IN_AN_ENVIRONMENT.fullmatch(name):
            yield environment[1]
        elif name.startswith(".") and "/" in name:
            yield name.partition("/")[0] + "/"


def _large(found: Selection, files: list[str]) -> Iterator[str]:
    sizes: Counter[str] = Counter()
    for name in files:
        size = (found.root / name).lstat().st_size
        sizes.update(dict.fromkeys([name, *_folders_of(name)], size))
    code = {one for name in filter(is_source, files) for one in (name, *_folders_of(name))}
    return (name for name, size in sizes.items() if size > _MOST_BYTES and name not in code)


def _unsafe(found: Selection, files: list[str]) -> Iterator[str]:
    """What would stop the build."""
    for name in (name for name in files if name not in found.links):
        head = head_of(found.root / name) if os.access(found.root / name, os.R_OK) else None
        if head is None or is_secret(name, head) or is_lfs_pointer(head):
            yield name


def _broken_links(found: Selection, files: list[str]) -> Iterator[str]:
    present = {".", *files, *(folder[:-1] for name in files for folder in _folders_of(name))}
    for name in found.links.intersection(files):
        target = posixpath.join(posixpath.dirname(name), (found.root / name).readlink())
        if posixpath.normpath(target) not in present or not (found.root / name).exists():
            yield name


def _folders_of(name: str) -> list[str]:
    return [f"{folder}/" for folder in PurePosixPath(name).parents[:-1]]


def _is_in(name: str, names: Collection[str]) -> bool:
    return name in names or any(folder in names for folder in _folders_of(name))
