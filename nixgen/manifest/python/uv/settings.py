"""The uv settings of `python.project` that decide versions and builds."""

import os
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Self

from attrs import Factory, evolve, frozen
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from nixgen.errors import InputError, Line, Problems
from nixgen.manifest.inputs import Inputs, Selection
from nixgen.manifest.python import uv_keys
from nixgen.manifest.python.build_settings import EVERY_PACKAGE, BuildSettings, StatedMetadata
from nixgen.manifest.python.pyproject import TomlFile
from nixgen.manifest.python.requirements import Requirements
from nixgen.manifest.python.workspace import Member, is_outside_project
from nixgen.manifest.reader import Reader
from nixgen.recipes.tables import BackendSettings
from nixgen.values import kinds
from nixgen.values.kinds import Also, PackageName, Variables

_UV = ("tool", "uv")
_WITH_LOCK_OR_NOT = ("index-strategy", "exclude-newer", "exclude-newer-package")
_WITHOUT_LOCK = ("resolution", "prerelease", "prerelease-package")


@frozen
class _BuildRequirement:
    requirement: kinds.Requirement
    match_runtime: bool = False


_Listed = tuple[Annotated[_BuildRequirement, Also(str, lambda text: {"requirement": text})], ...]


@frozen
class _Builds:
    no_build_isolation: bool = False
    no_build_isolation_package: tuple[PackageName, ...] = ()
    extra_build_dependencies: dict[PackageName, _Listed] = Factory(dict)
    extra_build_variables: dict[PackageName, Variables] = Factory(dict)
    config_settings: BackendSettings = Factory(dict)
    config_settings_package: dict[PackageName, BackendSettings] = Factory(dict)
    dependency_metadata: tuple[StatedMetadata, ...] = ()
    build_constraint_dependencies: _Listed = ()
    no_binary: bool = False
    no_binary_package: tuple[PackageName, ...] = ()
    no_build: bool = False
    no_build_package: tuple[PackageName, ...] = ()
    no_index: bool = False


@frozen
class Settings:
    file: TomlFile
    table: tuple[str, ...]

    @classmethod
    def of(cls, root: Path, member: Member, inputs: Inputs) -> Self:
        """As in uv, the nearest file with settings counts, and uv.toml before pyproject.toml."""
        pyproject = member.workspace_root
        for folder in PurePosixPath(pyproject.name).parents:
            name = os.path.normpath(folder / "uv.toml")
            selection = Selection((), uv_keys.HARMLESS)
            if not is_outside_project(name):
                inputs.watch(name, selection)
            if (root / name).is_file():
                file = TomlFile.read(root, name)
                if file.document.keys() - {*uv_keys.HARMLESS}:
                    if not is_outside_project(name):
                        inputs.need(name, selection)
                    return cls(file, ())
            if pyproject.table(*_UV):
                break
        return cls(pyproject, _UV)

    def check_keys(self, problems: Problems) -> None:
        for key, value in self.file.table(*self.table).items():
            if value and key not in uv_keys.OF_A_PROJECT:
                cause = "nixgen does not know this, and it may change what uv installs"
                way_out = "Remove it, or upgrade nixgen."
                problems.found.append(self.file.problem((*self.table, key), cause, way_out))

    def apply(
        self, asked: Requirements, *, is_locked: bool, only_for: Collection[str] | None
    ) -> None:
        """Leaves out the settings for packages that are not in `only_for`, if that is given."""
        read, written = self._builds(), self.file.table(*self.table)

        def is_relevant(name: str) -> bool:
            return only_for is None or name == EVERY_PACKAGE or canonicalize_name(name) in only_for

        def change(name: str, **fields: Any) -> None:
            if is_relevant(name):
                key = canonicalize_name(name)
                asked.builds[key] = evolve(asked.builds.get(key, BuildSettings()), **fields)

        def names(is_for_all: bool, listed: tuple[str, ...]) -> list[str]:
            return [EVERY_PACKAGE] if is_for_all else list(filter(is_relevant, listed))

        for name in names(read.no_build_isolation, read.no_build_isolation_package):
            change(name, is_isolated=False)
        for name, listed in read.extra_build_dependencies.items():
            matching = (Requirement(one.requirement).name for one in listed if one.match_runtime)
            change(
                name,
                requires=tuple(one.requirement for one in listed),
                as_in_image=tuple(map(canonicalize_name, matching)),
            )
        for name, variables in read.extra_build_variables.items():
            change(name, env=variables)
        for name, values in {
            EVERY_PACKAGE: read.config_settings,
            **read.config_settings_package,
        }.items():
            if values:
                change(name, config_settings=values)
        asked.metadata += (one for one in read.dependency_metadata if is_relevant(one.name))
        asked.build_constraints += (one.requirement for one in read.build_constraint_dependencies)
        asked.no_binary += names(read.no_binary, read.no_binary_package)
        asked.only_binary += names(read.no_build, read.no_build_package)
        asked.no_index |= read.no_index
        for key in (*_WITH_LOCK_OR_NOT, *(() if is_locked else _WITHOUT_LOCK)):
            if (value := written.get(key)) and value not in uv_keys.SUPPORTED_VALUES.get(key, ()):
                asked.uv_settings[key] = _as_text(value)

    def _builds(self) -> _Builds:
        problems = Problems()
        read = Reader(problems, allow_unknown=True).read(_Builds, self.file.table(*self.table), {})
        if problems.found:
            raise InputError(
                *(
                    self.file.problem((*self.table, *one.place), one.cause, one.way_out)
                    for one in problems.found
                    if not isinstance(one.place, Line)
                )
            )
        return read


def _as_text(value: Any) -> Any:
    """uv takes a date as text too, and Nix reads none from a lock."""
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    return value.isoformat() if hasattr(value, "isoformat") else value
