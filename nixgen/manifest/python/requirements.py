"""Collects the Python requirements from the manifest and from requirements files."""

import posixpath
from pathlib import Path
from typing import Any

from attrs import Factory, define, frozen
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from nixgen.errors import Line, Place, Problems
from nixgen.manifest.model import Index, Python
from nixgen.manifest.python.build_settings import BuildSettings, StatedMetadata
from nixgen.manifest.python.local_requirements import LocalRequirement, local_requirement
from nixgen.manifest.python.locked import LockedPackage
from nixgen.manifest.python.wheel_folders import folder_of


@frozen
class RequirementEntry:
    """A requirement, and where the user wrote it."""

    text: str
    place: Place
    hashes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return canonicalize_name(Requirement(self.text).name)


@frozen
class Environment:
    """What one of conda's environment files asks for."""

    specs: list[tuple[str, Line]] = Factory(list)
    pip: list[tuple[str, Line]] = Factory(list)
    """The lines of a requirements file that stands beside it."""
    variables: dict[str, tuple[str, Line]] = Factory(dict)


def has_environment_name(name: str) -> bool:
    return name.lower().endswith((".yml", ".yaml"))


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
    reserved: dict[str, Line] = Factory(dict)
    """The packages that a uv project has its own source for, so that no index may supply them."""
    left_out: list[str] = Factory(list)
    """Local projects that others require but that are not installed themselves."""
    suggested: dict[str, str] = Factory(dict)
    """Versions to take if they fit, for packages that nixgen's own lock does not have yet."""
    builds: dict[str, BuildSettings] = Factory(dict)
    build_constraints: list[str] = Factory(list)
    metadata: list[StatedMetadata] = Factory(list)
    uv_settings: dict[str, Any] = Factory(dict)
    """The keys of `[tool.uv]` that are passed on as they are."""
    environments: list[Environment] = Factory(list)
    pylocks: list[str] = Factory(list)
    """Those of `files` that are locks. `ImpliedPython` reads them."""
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
    return found


def pyproject_of(folder: str) -> str:
    is_file = folder.endswith("pyproject.toml")
    return folder if is_file else posixpath.normpath(f"{folder}/pyproject.toml")
