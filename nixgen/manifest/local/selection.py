"""Selects the files under one of the manifest's paths, and records why others were left out."""

import os
import re
from pathlib import Path, PurePosixPath

from attrs import Factory, define, evolve, frozen

from nixgen.manifest.local.git import SUBMODULE, Repository
from nixgen.manifest.local.named import NamedPath
from nixgen.manifest.local.patterns import Patterns, lines_of_gitignore
from nixgen.manifest.local.tree import Tree
from nixgen.manifest.rules import is_own_file

_ALWAYS_SKIPPED = (".git", "__pycache__")


@define
class Selection:
    """The files under one path. Names are relative to the project, and folders end in a slash."""

    root: Path
    named: NamedPath
    files: list[str] = Factory(list)
    untracked: list[str] = Factory(list)
    """Files that would be selected after `git add`."""
    ignored: list[str] = Factory(list)
    excluded: dict[str, bool] = Factory(dict)
    """What `exclude` matched, each with whether it would otherwise have been selected."""
    absent: list[str] = Factory(list)
    """Submodules that are not checked out, and files outside a sparse checkout."""
    modes: dict[str, str] = Factory(dict)
    """The git mode of each file in the index."""
    links: set[str] = Factory(set)
    skipped: list[str] = Factory(list)
    """Tracked files marked skip-worktree or assume-unchanged."""
    declared: set[str] = Factory(set)
    """The submodules that a .gitmodules file declares."""
    repositories: dict[str, Repository] = Factory(dict)
    """The git repositories by their folder. The key of the project's own is ""."""

    def repository_key_of(self, name: str) -> str | None:
        """Returns the key in `repositories` of the repository that contains `name`."""
        return max(filter(name.startswith, self.repositories), key=len, default=None)

    def attribute_files(self) -> list[Path]:
        """Returns the .gitattributes files that may apply to these files."""
        if not self.repositories:
            return []
        start, top = self.root / self.named.path, self.repositories[""].top
        files = {f / ".gitattributes" for f in (start, *start.parents) if f.is_relative_to(top)}
        files |= {self.root / name for name in self.modes if name.endswith("/.gitattributes")}
        return sorted(file for file in files if file.is_file())

    def hidden_changes(self) -> list[str]:
        """Returns the `skipped` files that differ from git's index."""
        return [
            name
            for name in self.skipped
            if (folder := self.repository_key_of(name)) is not None
            and (self.root / name).is_file()
            and self.repositories[folder].differs_from_index(name.removeprefix(folder))
        ]

    @property
    def nested(self) -> list[str]:
        """The folders of the nested repositories."""
        return [folder for folder in self.repositories if folder]


@frozen
class _Gitignore:
    """One .gitignore. Before matching, a name loses `folder` and gains `prefix`."""

    patterns: Patterns
    folder: str = ""
    prefix: str = ""


@frozen
class _Folder:
    name: str
    gitignores: tuple[_Gitignore, ...] = ()
    """The nearest .gitignore first."""
    is_ignored: bool = False
    in_git: bool = False


def select(tree: Tree, named: NamedPath) -> Selection:
    return _Walk(tree, Selection(tree.root, named), Patterns.of_exclude(named.patterns)).run()


def would_select(tree: Tree, named: NamedPath, name: str, *, is_folder: bool) -> bool:
    """Returns whether a file or folder that does not exist yet would be selected, outside git."""
    folder, parts = _root_folder(tree), name.split("/")
    for depth, part in enumerate(parts, start=1):
        folder = evolve(
            folder, gitignores=(*_gitignore_in(tree.root, folder.name), *folder.gitignores)
        )
        if _is_ignored(folder.name + part, is_folder or depth < len(parts), folder):
            return False
        folder = evolve(folder, name=f"{folder.name}{part}/")
    return _is_included(named, Patterns.of_exclude(named.patterns), name, is_folder)


@define
class _Walk:
    tree: Tree
    found: Selection
    exclude: Patterns
    _tracked: set[str] = Factory(set)
    """The tracked files and all their parent folders."""
    _submodules: set[str] = Factory(set)

    def run(self) -> Selection:
        root, repository = self.tree.root, self.tree.repository
        self._track(self.tree.kept)
        if repository:
            self._read_index("", repository, self.found.named.path.partition("/")[0])
            if repository.top != root and (repository.top / ".gitmodules").exists():
                paths = (repository.top / path for path in _submodules_in(repository.top))
                self.found.declared |= {f"{os.path.relpath(path, root)}/" for path in paths}
        self._enter(_root_folder(self.tree))
        self.found.absent += [
            name
            for name in self.found.skipped
            if _is_included(self.found.named, self.exclude, name, False)
            and not os.path.lexists(root / name)
        ]
        self.found.files.sort()
        self.found.untracked.sort()
        return self.found

    def _enter(self, folder: _Folder) -> None:
        location, named = self.tree.root / folder.name, self.found.named
        entries = {entry.name: entry for entry in os.scandir(location)}
        if folder.name:
            folder = self._enter_nested_repository(folder, entries)
        if ".gitignore" in entries and not folder.is_ignored:
            folder = evolve(
                folder, gitignores=(*_gitignore_in(self.tree.root, folder.name), *folder.gitignores)
            )
        if ".gitmodules" in entries:
            declared = {f"{folder.name}{path}/" for path in _submodules_in(location)}
            self.found.declared |= declared
            self._submodules |= set() if folder.in_git else declared

        is_inside = folder.name.startswith(named.prefix)
        next_component = named.path.removeprefix(folder.name).partition("/")[0]
        for name, entry in entries.items():
            if is_inside or name == next_component:
                self._visit(entry, folder, is_inside)

    def _visit(self, entry: os.DirEntry[str], folder: _Folder, is_inside: bool) -> None:
        found, path = self.found, folder.name + entry.name
        is_folder, is_link = entry.is_dir(follow_symlinks=False), entry.is_symlink()
        if not (is_folder or is_link or entry.is_file()):
            return
        if is_inside and (entry.name in _ALWAYS_SKIPPED or is_own_file(path, is_link=is_link)):
            return
        name = f"{path}/" if is_folder else path
        is_tracked = name in self._tracked
        is_ignored = (is_folder or not is_tracked) and _is_ignored(path, is_folder, folder)
        if is_inside and self.exclude.verdict(path.removeprefix(found.named.prefix), is_folder):
            found.excluded[name] = is_tracked or not (is_ignored or folder.in_git)
        elif is_ignored and not is_tracked:
            found.ignored.append(name)
        elif is_folder:
            self._enter(evolve(folder, name=name, is_ignored=is_ignored))
        else:
            if is_link:
                found.links.add(name)
            (found.files if is_tracked or not folder.in_git else found.untracked).append(name)

    def _enter_nested_repository(
        self, folder: _Folder, entries: dict[str, os.DirEntry[str]]
    ) -> _Folder:
        """Starts afresh in a nested repository, since no outer .gitignore applies there."""
        is_submodule = folder.name in self._submodules
        is_clone = ".git" in entries and not (folder.in_git and folder.name in self._tracked)
        if not (is_submodule or is_clone):
            return folder
        if not entries.keys() - {".git"} and is_submodule:
            self.found.absent.append(folder.name)
        in_git = folder.in_git and ".git" in entries
        if in_git:
            self._read_index(folder.name, Repository(self.tree.root / folder.name), ".")
        return _Folder(folder.name, in_git=in_git)

    def _read_index(self, folder: str, repository: Repository, part: str) -> None:
        index = repository.index([part])
        modes = {folder + name: mode for name, mode in index.modes.items()}
        submodules = {f"{name}/" for name, mode in modes.items() if mode == SUBMODULE}
        self.found.repositories[folder] = repository
        self.found.modes |= modes
        self._submodules |= submodules
        self.found.skipped += [folder + name for name in index.skipped]
        self._track({*modes, *submodules})

    def _track(self, names: set[str] | frozenset[str]) -> None:
        while names := names - self._tracked - {""}:
            self._tracked |= names
            names = {name[: name.rfind("/", 0, -1) + 1] for name in names}


def _is_included(named: NamedPath, exclude: Patterns, name: str, is_folder: bool) -> bool:
    inner = PurePosixPath(name.removeprefix(named.prefix))
    parts = (inner, *inner.parents[:-1])
    return name == named.path or (
        name.startswith(named.prefix)
        and not any(exclude.verdict(str(part), is_folder or part != inner) for part in parts)
    )


def _root_folder(tree: Tree) -> _Folder:
    gitignores = (
        _Gitignore(Patterns(outer["lines"]), prefix=outer["prefix"]) for outer in tree.outer_ignores
    )
    return _Folder("", tuple(gitignores)[::-1], in_git=tree.repository is not None)


def _is_ignored(path: str, is_folder: bool, folder: _Folder) -> bool:
    if folder.is_ignored:
        return True
    for gitignore in folder.gitignores:
        verdict = gitignore.patterns.verdict(
            gitignore.prefix + path.removeprefix(gitignore.folder), is_folder
        )
        if verdict is not None:
            return verdict
    return False


def _gitignore_in(root: Path, folder: str) -> list[_Gitignore]:
    lines = lines_of_gitignore(root / folder)
    return [_Gitignore(Patterns(lines), folder)] if lines else []


def _submodules_in(folder: Path) -> list[str]:
    text = (folder / ".gitmodules").read_text("utf-8", "surrogateescape")
    return re.findall(r'^\s*path\s*=\s*"?(.*?)"?\s*$', text, re.MULTILINE)
