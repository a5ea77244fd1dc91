"""Tells whether a project's folder is in git, outside git, or a copy that nixgen made."""

from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from nixgen.manifest.local.git import Repository
from nixgen.manifest.local.patterns import lines_of_gitignore
from nixgen.manifest.local.record import OuterIgnore, read_record
from nixgen.manifest.project import FILE_NAME as MANIFEST


@frozen
class Tree:
    """A project's folder, and the rules that decide which of its files are selected."""

    root: Path
    repository: Repository | None
    kept: frozenset[str] = frozenset()
    """In nixgen's copy of a project: ignored files that git tracked in the original."""
    outer_ignores: Sequence[OuterIgnore] = ()
    """The .gitignore files above the project, outermost first."""


def read_tree(root: Path) -> Tree:
    if repository := find_repository(root):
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
        # The first release did not write this list. Its vendor folders contain only selected files.
        kept = [str(file.relative_to(root)) for file in root.rglob("*") if not file.is_dir()]
    return Tree(root, None, frozenset(kept or ()), record.get("outerIgnores", ()))


def find_repository(root: Path) -> Repository | None:
    """Returns the project's repository.

    One above the project that ignores the manifest, such as a home folder's, does not count.
    """
    repository = None if is_vendored(root) else Repository.around(root)
    if repository and repository.top != root:
        belongs = repository.index([MANIFEST]).modes or not repository.ignored([MANIFEST])
        return repository if belongs else None
    return repository


def is_vendored(root: Path) -> bool:
    return root.name == "project" and is_vendor_folder(root.parent)


def is_vendor_folder(folder: Path) -> bool:
    return (folder / "vendor.json").exists() and (folder / "store/nix-cache-info").exists()
