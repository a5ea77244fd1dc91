"""Which of a folder's files are the project's code, and which must stay out of an image."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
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
    """Patterns for `exclude`. What .gitignore names is in neither list."""

    @classmethod
    def of(cls, root: Path) -> Self:
        found = select(read_tree(root), NamedPath((), ".", Use.COPIED))
        files = sorted([*found.files, *found.untracked])
        left_out: set[str] = set()
        for unwanted in (_tools_folders, _data, _secrets, _broken_links):
            patterns = set(unwanted(found, files))
            widest = {
                name: next(filter(patterns.__contains__, _patterns_for(name)), None)
                for name in (files if patterns else ())
            }
            left_out.update(filter(None, widest.values()))
            files = [name for name in files if not widest.get(name)]
        return cls(files, sorted(left_out))

    @property
    def has_sources(self) -> bool:
        return any(map(_is_code, self.files))


def as_pattern(name: str) -> str:
    """The line of a .gitignore that matches this file, or this folder if it ends in a slash."""
    escaped = re.sub(r"[][*?\\]| $", r"\\\g<0>", name)
    # No manifest can hold a line break or a byte that is not UTF-8 in a pattern.
    return "/" + re.sub("[\0-\x1f\udc80-\udcff]+", "*", escaped)


def _patterns_for(name: str) -> list[str]:
    """The widest first: its folders, the files of its kind beside it, and the file alone."""
    path = PurePosixPath(name)
    folders = [as_pattern(f"{folder}/") for folder in path.parents[-2::-1]]
    has_kind = re.fullmatch(r"\.[A-Za-z]\w*", path.suffix)
    kind = [f"{(folders or ['/'])[-1]}*{path.suffix}"] if has_kind else []
    return [*folders, *kind, as_pattern(name)]


def _tools_folders(found: Selection, files: list[str]) -> Iterator[str]:
    """Virtual environments, and the hidden folders in which programs keep their state."""
    tracked = {name.partition("/")[0] for name in found.modes}
    for name in files:
        top, slash, _ = name.partition("/")
        if environment := _IN_AN_ENVIRONMENT.fullmatch(name):
            yield as_pattern(environment[1])
        elif slash and top.startswith(".") and top not in tracked:
            yield as_pattern(f"{top}/")


def _data(found: Selection, files: list[str]) -> Iterator[str]:
    """What is large, in Git LFS or a wheel. A Python package keeps its own, as it may need it."""
    inits = (name for name in files if name.endswith("/__init__.py"))
    packages = tuple(name.removesuffix("__init__.py") for name in inits)
    sizes: Counter[str] = Counter()
    needed: set[str] = set()
    for name in files:
        if _is_code(name) or name.startswith(packages):
            needed.update(_patterns_for(name))
            continue
        sizes.update(dict.fromkeys(_patterns_for(name), (found.root / name).lstat().st_size))
        if name.endswith(".whl"):
            yield _patterns_for(name)[-2]
        elif is_lfs_pointer(_head_of(found, name) or b""):
            yield as_pattern(name)
    yield from (one for one, size in sizes.items() if size > _MOST_BYTES and one not in needed)


def _secrets(found: Selection, files: list[str]) -> Iterator[str]:
    for name in files:
        if (head := _head_of(found, name)) is None or is_secret(name, head):
            yield as_pattern(name)


def _broken_links(found: Selection, files: list[str]) -> Iterator[str]:
    present = {*files, *(str(folder) for name in files for folder in PurePosixPath(name).parents)}
    for name in found.links.intersection(files):
        target = posixpath.join(posixpath.dirname(name), (found.root / name).readlink())
        if posixpath.normpath(target) not in present or not posixpath.exists(found.root / name):
            yield as_pattern(name)


def _head_of(found: Selection, name: str) -> bytes | None:
    """None for a file that this user may not read."""
    if name in found.links:
        return b""
    return head_of(found.root / name) if os.access(found.root / name, os.R_OK) else None


def _is_code(name: str) -> bool:
    return is_source(name) or name.endswith(".ipynb")
