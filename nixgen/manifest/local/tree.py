"""A project's folder: in git, outside it, or nixgen's own copy of one."""

from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from nixgen.manifest.local.git import Repository
from nixgen.manifest.local.patterns import lines_of_gitignore
from nixgen.manifest.local.record import OuterIgnore, read_record
from nixgen.manifest.project import FILE_NAME as MANIFEST


@frozen
class Tree:
    """A project's folder, and what decides which of its files count."""

    root: Path
    repository: Repository | None
    kept: frozenset[str] = frozenset()
    """For nixgen's copy of a project: what git tracked in the original, though it is ignored."""
    outer_ignores: Sequence[OuterIgnore] = ()
    """The farthest first."""


def tree_of(root: Path) -> Tree:
    if repository := repository_of(root):
        above = [folder for folder in root.parents[::-1] if folder.is_relative_to(repository.top)]
        outer = [
            OuterIgnore(prefix=f"{root.relative_to(folder)}/", lines=lines)
            for folder in above
            if (lines := [line for line in lines_of_gitignore(folder) if line[:1] not in "#"])
        ]
        return Tree(root, repository, outer_ignores=outer)
    record = read_record(root)
    kept = record.get("kept")
    if kept is None and is_vendored(root):
        # The first release wrote no such list, and its vendor folders hold only what counts.
        kept = [str(file.relative_to(root)) for file in root.rglob("*") if not file.is_dir()]
    return Tree(root, None, frozenset(kept or ()), record.get("outerIgnores", ()))


def repository_of(root: Path) -> Repository | None:
    """None also where a repository only happens to be above, such as one of a home folder."""
    repository = None if is_vendored(root) else Repository.around(root)
    if repository and repository.top != root:
        is_part = repository.index([MANIFEST]).modes or not repository.ignored([MANIFEST])
        return repository if is_part else None
    return repository


def is_vendored(root: Path) -> bool:
    return root.name == "project" and is_vendor_folder(root.parent)


def is_vendor_folder(folder: Path) -> bool:
    return (folder / "vendor.json").exists() and (folder / "store/nix-cache-info").exists()
