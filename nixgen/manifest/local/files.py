"""All the local files that a command works with: checked, copied, or known to be unchanged."""

import hashlib
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

from attrs import Factory, define, evolve, frozen

from nixgen.errors import Line, Problems, refusal
from nixgen.host import console
from nixgen.manifest.local import rules
from nixgen.manifest.local.committed import Converted, converted_files
from nixgen.manifest.local.excludes import missed_files
from nixgen.manifest.local.named import NamedPath, Use, named_paths
from nixgen.manifest.local.selection import Selection, select, would_count
from nixgen.manifest.local.tree import Tree, tree_of
from nixgen.manifest.project import Project
from nixgen.manifest.rules import is_own_file
from nixgen.overlays.steps.check.forbidden_files import has_crlf, head_of, is_secret
from nixgen.overlays.steps.check.lfs import is_lfs_pointer

# Some file systems keep whole seconds, so a file can change again and keep its time.
_CLOCK_STEP_NS = 2 * 10**9
_FINE_CLOCK_STEP_NS = 2 * 10**7


def source_files(root: Path, named: NamedPath) -> Selection:
    """The untracked ones if git tracks none, as `lock` reads a new source before it stages that."""
    selection = select(tree_of(root), named)
    return evolve(selection, files=selection.files or selection.untracked)


@define
class _Findings:
    secrets: set[str] = Factory(set)
    pointers: set[str] = Factory(set)
    with_crlf: set[str] = Factory(set)


@frozen(slots=False)
class LocalFiles:
    project: Project
    tree: Tree
    selections: Sequence[Selection]
    newcomers: Sequence[str] = ()
    """The files below each path of which git knows nothing yet. `lock` stages them."""

    @classmethod
    def for_image(cls, project: Project) -> "LocalFiles":
        tree = tree_of(project.root)
        named = named_paths(project.manifest, project.root)
        return cls(project, tree, [select(tree, one) for one in named])

    @classmethod
    def for_host(cls, project: Project) -> "LocalFiles":
        """Without `[image.files]`. An editable package is built as its folder stands."""

        def as_it_stands(one: Selection) -> Selection:
            files = sorted([*one.files, *filter(rules.is_source, one.untracked)])
            return evolve(one, files=files, untracked=[], ignored=[])

        tree = tree_of(project.root)
        named = named_paths(project.manifest, project.root)
        found = (select(tree, one) for one in named if one.use is not Use.COPIED)
        return cls(
            project, tree, [as_it_stands(s) if s.named.use is Use.EDITABLE else s for s in found]
        )

    def with_newcomers(self) -> "LocalFiles":
        """As it will be after the first `lock` for a path. Later files are the user's to add."""
        new: set[str] = set()
        for one in self.selections:
            if not any(one.holder_of(name) == "" for name in one.files):
                new |= {name for name in rules.worth_tracking(one) if one.holder_of(name) == ""}
        selections = [
            evolve(
                one,
                files=sorted([*one.files, *new.intersection(one.untracked)]),
                untracked=[name for name in one.untracked if name not in new],
            )
            for one in self.selections
        ]
        return evolve(self, selections=selections, newcomers=sorted(new)) if new else self

    @cached_property
    def names(self) -> list[str]:
        return sorted({name for selection in self.selections for name in selection.files})

    def check_names(self) -> None:
        """Reads no file, so every command can afford it."""
        problems = Problems()
        for selection in self.selections:
            problems.found += [*missed_files(selection), *rules.missing_files(selection)]
        with self.project.locating():
            problems.raise_any()
        ignored = {name for one in self.selections for name in rules.ignored_sources(one)}
        if ignored := ignored.difference(self.names):
            console.warn(
                f".gitignore keeps source files out: {rules.listing(sorted(ignored))}. If they"
                " belong in the image, change its pattern. If not, list them in `exclude` too."
            )

    def check_contents(self) -> None:
        problems, placed = Problems(), set(self.project.manifest.image.files)
        for one, found in zip(self.selections, self._findings, strict=True):
            problems.found += rules.secret_files(one, found.secrets, placed)
            problems.found += rules.lfs_pointers(one, found.pointers)
        with self.project.locating():
            problems.raise_any()

    def check_that_a_clone_has_them(self) -> None:
        problems = Problems()
        problems.found += (p for one in self.selections for p in rules.beyond_a_clone(one))
        with self.project.locating():
            problems.raise_any()

    def refuse_as_output(self, place: Path, *, is_folder: bool) -> None:
        """What a command writes must be no input of the next one."""
        root, real = self.tree.root, place.parent.resolve() / place.name
        real = real.resolve() if is_folder else real
        if not real.is_relative_to(root):
            return
        name = str(real.relative_to(root))
        if is_own_file(name) or name in self.names:
            raise refusal(Line(str(place)), "the project needs this name", "Choose another.")
        for one in () if self.tree.repository else self.selections:
            if would_count(self.tree, one.named, name, is_folder=is_folder):
                cause = (
                    f"this is inside {root / one.named.path}, so it would become an input itself"
                )
                raise refusal(
                    Line(str(place)), cause, "Name another place, or list it in .gitignore."
                )

    def after_staging(self) -> "LocalFiles":
        """With the modes that git has given the newcomers. No file is read again."""
        for one in self.selections if self.newcomers else ():
            one.modes |= one.repositories[""].index([one.named.path]).modes
        return self

    @cached_property
    def converted(self) -> list[Converted]:
        return [
            file
            for one, found in zip(self.selections, self._findings, strict=True)
            for file in converted_files(one, found.with_crlf, Path(self._scratch.name))
        ]

    def with_crlf(self) -> list[str]:
        """The files that have Windows' line ends in a clone too."""
        here = {name for found in self._findings for name in found.with_crlf}
        there = {one.name: one.file for one in self.converted if not one.file.is_symlink()}
        return sorted({*(here - there.keys()), *(n for n in there if has_crlf(head_of(there[n])))})

    def copy_to(self, target: Path) -> None:
        copy_files(self.tree.root, self.names, target, self.converted)

    def stamp(self, others: Collection[str]) -> str | None:
        """Changes whenever these files or `others` do. None if one is too new to tell."""
        digest, now = hashlib.sha256(), time.time_ns()
        for name in (*self.names, *sorted(others)):
            status = os.stat(f"{self.tree.root}/{name}", follow_symlinks=name in others)  # noqa: PTH116
            changed = status.st_ctime_ns
            if now - changed < (_FINE_CLOCK_STEP_NS if changed % 10**9 else _CLOCK_STEP_NS):
                return None
            facts = f"{name}\0{status.st_ino} {status.st_size} {status.st_mtime_ns} {changed}\0"
            digest.update(os.fsencode(facts))
        for one in self.selections:
            settings = [
                repository.converting_settings() for repository in one.repositories.values()
            ]
            attributes = [file.read_bytes() for file in one.attribute_files()]
            digest.update(
                ascii([[*one.modes.values()], one.excluded, settings, attributes]).encode()
            )
        return digest.hexdigest()

    @cached_property
    def _scratch(self) -> "tempfile.TemporaryDirectory[str]":
        return tempfile.TemporaryDirectory()

    @cached_property
    def _findings(self) -> list[_Findings]:
        return [_read_heads(selection) for selection in self.selections]


def copy_source(root: Path, named: NamedPath, target: Path) -> None:
    selection = source_files(root, named)
    with tempfile.TemporaryDirectory() as scratch:
        converted = converted_files(selection, _read_heads(selection).with_crlf, Path(scratch))
        copy_files(root, selection.files, target, list(converted))


def copy_files(
    root: Path, names: Collection[str], target: Path, converted: Sequence[Converted] = ()
) -> None:
    """With all that Nix keeps of a file: its bytes, and whether its owner may run it."""
    replaced = {one.name: one.file for one in converted}
    for folder in {name.rpartition("/")[0] for name in names}:
        (target / folder).mkdir(parents=True, exist_ok=True)
    for name in names:
        source, copy = replaced.get(name) or f"{root}/{name}", target / name
        mode = os.lstat(source).st_mode
        shutil.copyfile(source, copy, follow_symlinks=False)
        if stat.S_ISREG(mode) and mode & 0o100:
            copy.chmod(0o755)


def _read_heads(selection: Selection) -> _Findings:
    found = _Findings()
    for name in selection.files:
        if name not in selection.links:
            head = head_of(f"{selection.root}/{name}")
            if is_secret(name, head):
                found.secrets.add(name)
            if is_lfs_pointer(head):
                found.pointers.add(name)
            if has_crlf(head):
                found.with_crlf.add(name)
    return found
