"""Reads a local project's uv, Poetry and PDM settings. Each is either honoured or rejected."""

import posixpath
import re
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path, PurePosixPath

from attrs import Factory, define, frozen
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from nixgen.errors import Line, Problem, Problems
from nixgen.manifest.inputs import Inputs, Selection
from nixgen.manifest.model import Manifest
from nixgen.manifest.python import origins, uv_keys
from nixgen.manifest.python.origins import DeclaredSources
from nixgen.manifest.python.pyproject import TomlFile, as_list
from nixgen.manifest.python.requirements import RequirementEntry
from nixgen.manifest.python.workspace import (
    WORKSPACE,
    Member,
    applicable_names,
    is_outside_project,
    sibling_of,
)
from nixgen.recipes.tables import Extension
from nixgen.values import checks
from nixgen.values.addresses import secret_in_requirements

_UV = ("tool", "uv")
_POETRY, _PDM = ("tool", "poetry"), ("tool", "pdm")
_EXPORT_COMMANDS = {
    "uv.lock": "uv export",
    "poetry.lock": "poetry export",
    "pdm.lock": "pdm export",
}
_SETTINGS = (
    Selection(_UV, uv_keys.HARMLESS),
    *map(Selection, origins.OTHER_TOOLS_INDEXES),
    Selection((*_POETRY, "dependencies")),
    Selection((*_PDM, "resolution")),
)


class Role(Enum):
    """How the manifest refers to a local project, which decides the settings that apply."""

    PROJECT = auto()
    """`python.project`. `nixgen.manifest.python.uv` reads all but its limits and other tools'."""
    MEMBER = auto()
    """A folder that `python.project` or another tool's lock brings in."""
    EXTENSION = auto()
    """A `[python.extensions]` table. Its lock and settings apply, but not its dependency groups."""
    LINE = auto()
    """A line in a requirements file, treated as pip or `uv pip` would in the manifest's folder."""
    FOLDER = auto()
    """The manifest's own folder, whose settings `uv pip` applies to requirements files."""


@frozen
class LocalProject:
    member: Member
    role: Role
    name: str = ""
    table: Extension = Factory(Extension)

    @property
    def is_root(self) -> bool:
        """Whether uv would run in this project. It reads no settings from a dependency."""
        return self.role is Role.PROJECT or not posixpath.dirname(
            self.member.workspace_root.name
        ).strip("./")

    def way_out(self, export: str = "uv export") -> str:
        """Suggests an export, which captures the versions that a lock and its settings chose."""
        if self.role is Role.FOLDER:
            return "Remove it, or pin every package in the requirements files."
        if self.role is Role.PROJECT and export == "uv export":
            return "Run `uv lock`, whose versions nixgen then takes."
        exported = f"Name what `{export}` writes in python.requirements"
        if self.role is Role.PROJECT:
            return f"{exported}, in place of python.project."
        if export == "uv export":
            return f"Name it in python.project, with install = true. Or {self.dependencies_hint}"
        return f"{exported}, with a line for this folder. Or {self.dependencies_hint}"

    @property
    def dependencies_hint(self) -> str:
        return f"list the package's `dependencies` in [python.extensions.{self.name}]."


@define
class SettingsReader:
    root: Path
    manifest: Manifest
    supply: DeclaredSources
    inputs: Inputs
    problems: Problems
    has_additions: bool
    """Whether the manifest asks for a package that uv.lock does not have."""
    overrides: list[RequirementEntry] = Factory(list)
    constraints: list[RequirementEntry] = Factory(list)
    excludes: list[str] = Factory(list)

    def read_project(self, project: LocalProject, *, is_locked: bool) -> None:
        member, file = project.member, project.member.workspace_root
        self._record_inputs(member)
        for key in uv_keys.LIMITS:
            is_root = not is_outside_project(file.name)
            self._read_limits(project, file, (*_UV, key), is_root=is_root, is_locked=is_locked)
        if self.manifest.python and self.manifest.python.requirements:
            self._read_uv_table(project, file, (*_UV, "pip"), is_root=False, all_pinned=False)
        if not is_locked:
            self.problems.found += origins.other_index_problems(member.own, self.supply)
            if (requires := member.requires((), self.supply.target)) != set():
                self.problems.found += self._lock_problems(project)
                self.problems.found += self._poetry_and_pdm_problems(project, requires)

    def read(self, project: LocalProject) -> None:
        member, table, target = project.member, project.table, self.supply.target
        self._record_inputs(member)
        has_manifest_dependencies = table.dependencies is not None or project.role is Role.MEMBER
        requires = set() if has_manifest_dependencies else member.requires(table.extras, target)
        root_file = member.workspace_root
        constrained = applicable_names(as_list(root_file.at(*_UV, uv_keys.OVERRIDES)), target)
        constrained |= applicable_names(as_list(root_file.at(*_UV, uv_keys.CONSTRAINTS)), target)
        is_root = project.is_root
        self.problems.found += origins.source_problems(
            member,
            self.supply,
            requires=requires | constrained if requires and is_root else requires,
            builds_with=member.builds_with(target),
            extras=table.extras,
        )
        if has_manifest_dependencies:
            return
        self.problems.found += origins.other_index_problems(member.own, self.supply)
        if root_file is not member.own:
            self.problems.found += origins.uv_index_problems(
                member.own, (*_UV, "index"), self.supply
            )
        if is_root or project.role is Role.EXTENSION:
            requires_only_pinned = requires is not None and requires <= self.supply.pinned
            # Settings that choose versions do not matter if an export pins them all, or if the
            # package has no dependencies.
            all_pinned = requires_only_pinned and (project.role is Role.LINE or not requires)
            self._read_uv_table(
                project,
                root_file,
                _UV,
                is_root=is_root,
                all_pinned=all_pinned,
            )
            for file in self._uv_tomls(member):
                self._read_uv_table(project, file, (), is_root=False, all_pinned=all_pinned)
        if project.role is not Role.LINE and requires != set():
            self.problems.found += self._lock_problems(project)
            self.problems.found += self._poetry_and_pdm_problems(project, requires)

    def read_for_requirements_files(self, names: set[str]) -> None:
        """Checks the settings beside the manifest.

        An exported file names no index, so only these settings can reveal a private package in it.
        """
        name = "pyproject.toml"
        self.inputs.watch(name, _SETTINGS[0])
        exists = (self.root / name).is_file()
        file = TomlFile.read(self.root, name) if exists else TomlFile(name, "", {})
        if file.table(*_UV).keys() - {*uv_keys.HARMLESS}:
            self.inputs.need(name, _SETTINGS[0])
        member = Member(file, file)
        self.problems.found += origins.source_problems(
            member, self.supply, requires=names, builds_with=set(), extras=()
        )
        self.problems.found += origins.other_index_problems(file, self.supply)
        project, all_pinned = LocalProject(member, Role.FOLDER), names <= self.supply.pinned
        self._read_uv_table(project, file, _UV, is_root=True, all_pinned=all_pinned)
        for settings in self._uv_tomls(member):
            self._read_uv_table(project, settings, (), is_root=False, all_pinned=all_pinned)

    def _record_inputs(self, member: Member) -> None:
        for file in member.files:
            if not is_outside_project(file.name):
                self.inputs.need(file.name, *_SETTINGS)
        for folder in PurePosixPath(member.own.name).parent.parents:
            self.inputs.watch(str(folder / "pyproject.toml"), Selection(WORKSPACE))

    def _uv_tomls(self, member: Member) -> Iterator[TomlFile]:
        above = (str(folder / "uv.toml") for folder in PurePosixPath(member.own.name).parents)
        for name in dict.fromkeys([*above, sibling_of(member.workspace_root, "uv.toml")]):
            if not is_outside_project(name):
                self.inputs.watch(name, Selection((), uv_keys.HARMLESS))
            if (self.root / name).is_file():
                yield TomlFile.read(self.root, name)

    def _read_uv_table(
        self,
        project: LocalProject,
        file: TomlFile,
        table: tuple[str, ...],
        *,
        is_root: bool,
        all_pinned: bool,
    ) -> None:
        harmless = {*uv_keys.HARMLESS, *uv_keys.HARMLESS_FOR_PIP, *uv_keys.CHECKED_ELSEWHERE}
        harmless |= {*uv_keys.VERSION_SELECTION} if all_pinned else set()
        harmless |= {"exclude-newer"} if self.manifest.exclude_newer else set()
        harmless |= set() if self.supply.indexes else {"index-strategy"}
        for key, value in file.table(*table).items():
            keys = (*table, key)
            if not value or key in harmless or value in uv_keys.SUPPORTED_VALUES.get(key, ()):
                continue
            if key == "pip" and isinstance(value, dict):
                self._read_uv_table(project, file, keys, is_root=False, all_pinned=all_pinned)
            elif key in uv_keys.INDEXES:
                self.problems.found += origins.uv_index_problems(file, keys, self.supply)
            elif key in uv_keys.LIMITS:
                self._read_limits(
                    project, file, keys, is_root=is_root and not is_outside_project(file.name)
                )
            elif key in uv_keys.PER_PACKAGE:
                self.problems.found += self._build_problems(file, keys)
            else:
                cause = "nixgen does not follow this, and it may change what uv installs"
                way_out = project.way_out()
                if key == "exclude-newer":
                    way_out = "Set exclude-newer in nixgen.toml."
                elif key not in uv_keys.VERSION_SELECTION and project.name:
                    way_out = f"Remove it, or {project.dependencies_hint}"
                self.problems.found.append(file.problem(keys, cause, way_out))

    def _read_limits(
        self,
        project: LocalProject,
        file: TomlFile,
        keys: tuple[str, ...],
        *,
        is_root: bool,
        is_locked: bool = False,
    ) -> None:
        """Reads uv's override, constraint or exclude list."""
        for item, place in file.items(*keys):
            if is_locked and not self._outlasts_a_lock(item, keys[-1]):
                continue
            try:
                if not isinstance(item, str):
                    cause = "nixgen follows only the entries that are text"
                    raise checks.InvalidValueError(cause, project.way_out())
                self._apply_limit(
                    keys[-1], RequirementEntry(checks.requirement(item), place), is_root
                )
            except checks.InvalidValueError as error:
                self.problems.add(place, f"{'.'.join(keys)}: {error.cause}", error.way_out)

    def _outlasts_a_lock(self, item: object, key: str) -> bool:
        """uv.lock has taken a limit into account, so it is left only for what the manifest adds."""
        assert self.manifest.python is not None
        if not isinstance(item, str) or secret_in_requirements([item]):
            return False
        named = {canonicalize_name(re.split(r"[^\w.-]", item.strip())[0])}
        asked = applicable_names(self.manifest.python.packages, self.supply.target)
        if key != uv_keys.CONSTRAINTS and named & asked:
            return False
        return self.has_additions or named == {"pip"}

    def _apply_limit(self, key: str, limit: RequirementEntry, is_root: bool) -> None:
        """Applies an override, constraint or exclusion, unless the manifest has its own."""
        python = self.manifest.python
        assert python is not None
        name, target = limit.name, self.supply.target
        decided = self.supply.extensions | applicable_names(
            [*python.overrides, *python.exclude], target
        )
        if key == uv_keys.CONSTRAINTS:
            decided = applicable_names([*python.constraints, *python.exclude], target)
        elif key == uv_keys.EXCLUDES:
            decided |= applicable_names(python.packages, target)
        if name in decided and not (is_root and key == uv_keys.CONSTRAINTS):
            return
        manifest_key = {uv_keys.OVERRIDES: "overrides", uv_keys.CONSTRAINTS: "constraints"}.get(key)
        if not is_root:
            raise checks.InvalidValueError(
                "nixgen takes this only from the pyproject.toml of python.project,"
                " or from the one beside nixgen.toml",
                f"Say in python.{manifest_key or 'exclude'} what is to hold for {name}.",
            )
        if key == uv_keys.EXCLUDES:
            self.excludes.append(name)
        elif key == uv_keys.CONSTRAINTS:
            self.constraints.append(limit)
        else:
            same = {limit.text, name} if target.matches(Requirement(limit.text).marker) else set()
            if any(name in applicable_names([text], target) for text in {*python.packages} - same):
                raise checks.InvalidValueError(
                    f"this would replace what python.packages asks of {name}",
                    "Say in python.overrides which of the two is to hold.",
                )
            self.overrides.append(limit)

    def _build_problems(self, file: TomlFile, keys: tuple[str, ...]) -> Iterator[Problem]:
        entries = file.table(*keys) or as_list(file.at(*keys))
        names = (entry.get("name") if isinstance(entry, dict) else entry for entry in entries)
        assert self.manifest.python is not None
        decided = self.supply.extensions | set(map(canonicalize_name, self.manifest.python.exclude))
        for name in sorted({canonicalize_name(str(name)) for name in names} - decided):
            yield file.problem(
                keys,
                f"nixgen does not follow this, and would build or resolve {name} without it",
                f"Say how it builds in [python.extensions.{name}], or list it in python.exclude.",
            )

    def _lock_problems(self, project: LocalProject) -> Iterator[Problem]:
        for lock, export in _EXPORT_COMMANDS.items():
            for name in dict.fromkeys(sibling_of(file, lock) for file in project.member.files):
                if not is_outside_project(name):
                    self.inputs.watch(name)
                if (self.root / name).exists():
                    cause = "nixgen does not follow this lock, and would choose other versions"
                    yield Problem(Line(name), cause, project.way_out(export))

    def _poetry_and_pdm_problems(
        self, project: LocalProject, requires: set[str] | None
    ) -> Iterator[Problem]:
        file, cause = project.member.own, "nixgen does not follow this"
        # If [project] lists no dependencies, Poetry's backend reports these itself.
        for key in file.table(*_POETRY, "dependencies"):
            if canonicalize_name(key) in (requires or set()) - self.supply.sourced_for_image:
                keys = (*_POETRY, "dependencies", key)
                yield file.problem(keys, cause, project.way_out("poetry export"))
        for key, value in file.table(*_PDM, "resolution").items():
            if value and key != "respect-source-order":
                yield file.problem((*_PDM, "resolution", key), cause, project.way_out("pdm export"))
