"""A Python project's pyproject.toml, together with that of its uv workspace."""

import glob
import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from attrs import frozen
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from nixgen.errors import InputError
from nixgen.manifest.python.interpreter import TargetPython
from nixgen.manifest.python.pyproject import TomlFile, as_list

WORKSPACE = ("tool", "uv", "workspace")


@frozen
class Member:
    own: TomlFile
    """The project's own pyproject.toml."""
    workspace_root: TomlFile
    """The workspace root's file, which may be outside the project.

    `own` if there is no workspace.
    """

    @classmethod
    def read(cls, root: Path, name: str, boundary: Path | None = None) -> "Member":
        """Reads the pyproject.toml `name`, and looks for its workspace up to `boundary`."""
        own = TomlFile.read(root, name)
        if own.at(*WORKSPACE) is not None:
            return cls(own, own)
        folder = (root / name).parent
        parents = (p for p in folder.parents if not boundary or p.is_relative_to(boundary))
        # As in uv, only the nearest pyproject.toml can be the workspace root.
        above = next((p for p in parents if posixpath.isfile(p / "pyproject.toml")), None)
        if above is None:
            return cls(own, own)
        try:
            workspace_root = TomlFile.read(root, os.path.relpath(above / "pyproject.toml", root))
        except InputError:
            # uv could not read it either, so it cannot be a workspace root.
            return cls(own, own)

        def is_listed_in(key: str) -> bool:
            patterns = (
                posixpath.normpath(str(pattern))
                for pattern in as_list(workspace_root.at(*WORKSPACE, key))
            )
            return any(fnmatchcase(str(folder.relative_to(above)), one) for one in patterns)

        return cls(
            own, workspace_root if is_listed_in("members") and not is_listed_in("exclude") else own
        )

    @property
    def files(self) -> list[TomlFile]:
        return [self.own] if self.workspace_root is self.own else [self.own, self.workspace_root]

    @property
    def name(self) -> str:
        return canonicalize_name(str(self.own.at("project", "name")))

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.own.name) or "."

    @property
    def is_package(self) -> bool:
        """Whether uv installs it even if nothing requires it."""
        written = self.own.at("tool", "uv", "package")
        return self.own.at("build-system") is not None if written is None else bool(written)

    def requires(self, extras: Sequence[str], target: TargetPython) -> set[str] | None:
        """Returns the names of its direct dependencies, or None if only a build could tell."""
        project = self.own.as_pyproject().project
        dynamic = {"dependencies", *(["optional-dependencies"] if extras else [])}
        if project.name is None or dynamic & {*project.dynamic}:
            return None
        optional = {canonicalize_name(e): r for e, r in project.optional_dependencies.items()}
        pending = [*project.dependencies, f"{self.name}[{','.join(extras)}]"]
        names: set[str] = set()
        while pending:
            for requirement in applicable_requirements([pending.pop()], target):
                names.add(canonicalize_name(requirement.name))
                if canonicalize_name(requirement.name) == self.name:
                    for extra in requirement.extras:
                        pending += optional.pop(canonicalize_name(extra), ())
        return names - {self.name}

    def builds_with(self, target: TargetPython) -> set[str]:
        return applicable_names(self.own.as_pyproject().build_system.requires, target)


def member_folders(root: Path, member: Member) -> list[str]:
    """The folders with a pyproject.toml that the workspace's globs match, relative to `root`."""
    top = member.workspace_root

    def matching(key: str) -> set[str]:
        patterns = globs_of(top, key)
        found = (glob.glob(pattern, root_dir=root, recursive=True) for pattern in patterns)  # noqa: PTH207
        return {posixpath.normpath(folder) for folders in found for folder in folders}

    folders = matching("members") - matching("exclude")
    return sorted(folder for folder in folders if (root / folder / "pyproject.toml").is_file())


def globs_of(top: TomlFile, key: str) -> list[str]:
    """A workspace's `members` or `exclude`, relative to the manifest's folder."""
    patterns = as_list(top.at(*WORKSPACE, key))
    return [posixpath.normpath(sibling_of(top, str(pattern))) for pattern in patterns]


def applicable_requirements(texts: Iterable[object], target: TargetPython) -> Iterator[Requirement]:
    """Yields the requirements whose markers match. Invalid ones are reported elsewhere."""
    for text in texts:
        try:
            requirement = Requirement(str(text))
        except InvalidRequirement:
            continue
        if target.matches(requirement.marker):
            yield requirement


def applicable_names(texts: Iterable[object], target: TargetPython) -> set[str]:
    return {
        canonicalize_name(requirement.name)
        for requirement in applicable_requirements(texts, target)
    }


def sibling_of(file: TomlFile, name: str) -> str:
    return posixpath.join(posixpath.dirname(file.name), name)


def is_outside_project(name: str) -> bool:
    return name.startswith("../")
