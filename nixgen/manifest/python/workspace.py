"""A Python project's pyproject.toml, with that of the uv workspace which it belongs to."""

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
    top: TomlFile
    """The workspace's root, which may be outside the project. Without a workspace, `own`."""

    @classmethod
    def read(cls, root: Path, name: str, boundary: Path | None = None) -> "Member":
        """No workspace is looked for above `boundary`."""
        own = TomlFile.read(root, name)
        if own.at(*WORKSPACE) is not None:
            return cls(own, own)
        folder = (root / name).parent
        parents = (p for p in folder.parents if not boundary or p.is_relative_to(boundary))
        # As for uv, the nearest pyproject.toml decides.
        above = next((p for p in parents if posixpath.isfile(p / "pyproject.toml")), None)
        if above is None:
            return cls(own, own)
        try:
            top = TomlFile.read(root, os.path.relpath(above / "pyproject.toml", root))
        except InputError:
            # uv could not work with it either, so it is nobody's workspace.
            return cls(own, own)

        def lists(key: str) -> bool:
            globs = (posixpath.normpath(str(glob)) for glob in as_list(top.at(*WORKSPACE, key)))
            return any(fnmatchcase(str(folder.relative_to(above)), glob) for glob in globs)

        return cls(own, top if lists("members") and not lists("exclude") else own)

    @property
    def files(self) -> list[TomlFile]:
        return [self.own] if self.top is self.own else [self.own, self.top]

    @property
    def name(self) -> str:
        return canonicalize_name(str(self.own.at("project", "name")))

    def requires(self, extras: Sequence[str], target: TargetPython) -> set[str] | None:
        """What it names itself for the image's Python. None if only its build knows."""
        project = self.own.as_pyproject().project
        dynamic = {"dependencies", *(["optional-dependencies"] if extras else [])}
        if project.name is None or dynamic & {*project.dynamic}:
            return None
        optional = {canonicalize_name(e): r for e, r in project.optional_dependencies.items()}
        waiting = [*project.dependencies, f"{self.name}[{','.join(extras)}]"]
        names: set[str] = set()
        while waiting:
            for requirement in applying([waiting.pop()], target):
                names.add(canonicalize_name(requirement.name))
                if canonicalize_name(requirement.name) == self.name:
                    for extra in requirement.extras:
                        waiting += optional.pop(canonicalize_name(extra), ())
        return names - {self.name}

    def builds_with(self, target: TargetPython) -> set[str]:
        return names_in(self.own.as_pyproject().build_system.requires, target)


def applying(texts: Iterable[object], target: TargetPython) -> Iterator[Requirement]:
    """Those that hold in the image. A wrong one is reported by whoever installs it."""
    for text in texts:
        try:
            requirement = Requirement(str(text))
        except InvalidRequirement:
            continue
        if target.matches(requirement.marker):
            yield requirement


def names_in(texts: Iterable[object], target: TargetPython) -> set[str]:
    return {canonicalize_name(requirement.name) for requirement in applying(texts, target)}


def beside(file: TomlFile, name: str) -> str:
    return posixpath.join(posixpath.dirname(file.name), name)


def is_outside(name: str) -> bool:
    return name.startswith("../")
