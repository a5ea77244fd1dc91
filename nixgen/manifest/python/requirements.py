"""Collects the Python requirements from the manifest, requirements files and pyproject.toml."""

import posixpath
from pathlib import Path

from attrs import Factory, define, frozen
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from nixgen.errors import Place, Problems
from nixgen.manifest.model import Index, Python
from nixgen.manifest.python.local_requirements import LocalRequirement, local_requirement
from nixgen.manifest.python.locked import LockedPackage
from nixgen.manifest.python.pyproject import TomlFile
from nixgen.manifest.python.wheel_folders import folder_of
from nixgen.values import checks


@frozen
class RequirementEntry:
    """A requirement, and where the user wrote it."""

    text: str
    place: Place
    hashes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return canonicalize_name(Requirement(self.text).name)


@define
class Requirements:
    packages: list[RequirementEntry] = Factory(list)
    constraints: list[RequirementEntry] = Factory(list)
    overrides: list[RequirementEntry] = Factory(list)
    indexes: list[Index] = Factory(list)
    index_places: dict[str, Place] = Factory(dict)
    """Where a file other than the manifest names an index, by its URL."""
    default_index: str | None = None
    no_index: bool = False
    """Whether PyPI is left out."""
    prereleases: bool = False
    only_binary: list[str] = Factory(list)
    no_binary: list[str] = Factory(list)
    python_limits: list[RequirementEntry] = Factory(list)
    """Each `requires-python` that only some patch releases of the image's Python meet."""
    local: list[LocalRequirement] = Factory(list)
    """Local paths. Loading a project turns them into extensions and `packages`."""
    locked: dict[str, LockedPackage] = Factory(dict)
    """What another tool's lock has decided, by name. `ImpliedPython.add_locked` fills it."""
    files: list[str] = Factory(list)
    """The requirements files that were read."""

    @property
    def wheel_folders(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (folder_of(index.url) for index in self.indexes))))


def gather_requirements(root: Path, python: Python, problems: Problems) -> Requirements:
    def listed(key: str) -> list[RequirementEntry]:
        return [
            RequirementEntry(text, ("python", key, n))
            for n, text in enumerate(getattr(python, key))
        ]

    found = Requirements([], listed("constraints"), listed("overrides"), list(python.indexes))
    for wanted in listed("packages"):
        if wheel := local_requirement(root, wanted.text, wanted.place, (), editable=False):
            found.local.append(wheel)
        else:
            found.packages.append(wanted)
    if python.requirements:
        # Its parser is slow to import.
        from nixgen.manifest.python.requirements_file import read_files

        read_files(root, python.requirements, found, problems)
    if python.project:
        with problems.gathering():
            _read_project(root, pyproject_of(python.project), found, problems)
    return found


def pyproject_of(folder: str) -> str:
    is_file = folder.endswith("pyproject.toml")
    return folder if is_file else posixpath.normpath(f"{folder}/pyproject.toml")


def _read_project(root: Path, name: str, found: Requirements, problems: Problems) -> None:
    if not (root / name).is_file():
        problems.add(("python", "project"), f"there is no file {name}", "Correct the path.")
        return
    file = TomlFile.read(root, name)
    project = file.as_pyproject().project
    if project.name is None or "dependencies" in project.dynamic:
        problems.add(
            ("python", "project"),
            f"{name} does not list its dependencies under [project]",
            "List them there, or use python.packages or python.requirements.",
        )
        return
    for item, place in file.items("project", "dependencies"):
        try:
            found.packages.append(RequirementEntry(checks.requirement(item), place))
        except checks.InvalidValueError as error:
            problems.add(place, error.cause, error.way_out)
