"""Adds to `[python]` what its requirements files and the local projects' own files imply."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from attrs import Factory, define, evolve
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from nixgen.errors import Keys, Line, Problems
from nixgen.manifest.inputs import Inputs, Selection
from nixgen.manifest.model import Manifest, Python
from nixgen.manifest.python import interpreter
from nixgen.manifest.python.interpreter import DEFAULT_PYTHON, TargetPython
from nixgen.manifest.python.local_packages import as_table, as_wheel, folder_of
from nixgen.manifest.python.local_requirements import LocalRequirement
from nixgen.manifest.python.origins import Supply
from nixgen.manifest.python.requirements import Requirements, Wanted, pyproject_of
from nixgen.manifest.python.tool_settings import LocalProject, Role, SettingsReader
from nixgen.manifest.python.workspace import Member, applying, names_in
from nixgen.values.checks import InvalidValueError

_OF_A_PROJECT = tuple(
    Selection(("project", key)) for key in ("name", "dynamic", "dependencies", "requires-python")
)
_OF_A_PACKAGE = (
    *_OF_A_PROJECT,
    Selection(("project", "optional-dependencies")),
    Selection(("build-system", "requires")),
)


@define
class Implied:
    """`complete` changes `python` and `requirements`, and fills the rest."""

    root: Path
    python: Python
    requirements: Requirements
    problems: Problems
    inputs: Inputs = Factory(Inputs)
    lines: dict[Keys, Line] = Factory(dict)
    """For each key that the manifest does not have, the line that implies it."""
    _in_files: set[str] = Factory(set)
    _members: dict[str, Member | None] = Factory(dict)

    def complete(self, manifest: Manifest) -> None:
        local, self.requirements.local = self.requirements.local, []
        # Markers need the version, and so only the lines without one have a say in it.
        for line in (line for line in local if line.marker is None):
            self._add(line)
        with self.problems.gathering():
            self._choose_version()
        target = TargetPython(self.python.version or DEFAULT_PYTHON, manifest.platform)
        for line in local:
            if line.marker and target.matches(line.marker):
                self._add(line)
        if (projects := list(self._local_projects())) or self.python.requirements:
            self._read_settings(evolve(manifest, python=self.python), projects, target)

    def _add(self, local: LocalRequirement) -> None:
        tables = self.python.extensions
        try:
            local.check(self.root)
            if local.is_wheel:
                wheel = as_wheel(self.root, local)
                if all(canonicalize_name(name) != wheel.name for name in tables):
                    self.requirements.packages.append(wheel)
                    self.inputs.need(local.path)
                return
            with self.problems.gathering():
                name, table = as_table(self.root, local, tables)
                keys = ("python", "extensions", name)
                if keys in self.lines and table.path != local.path:
                    cause = f"{self.lines[keys]} has another folder for {name}"
                    raise InvalidValueError(cause, "Remove one of the two.")
                if name not in tables:
                    self.lines[keys] = local.place
                self._in_files.add(name)
                self.python = evolve(self.python, extensions=tables | {name: table})
        except InvalidValueError as error:
            self.problems.add(local.place, error.cause, error.way_out)

    def _local_projects(self) -> Iterator[LocalProject]:
        if self.python.project and (member := self._member(self.python.project, _OF_A_PROJECT)):
            yield LocalProject(member, Role.PROJECT)
        for name, table in self.python.extensions.items():
            folder = folder_of(table)
            member = self._member(folder, _OF_A_PACKAGE) if folder else None
            # A patch may change the file, which is then judged as a fetched one is.
            if member and not table.patches:
                role = Role.LINE if name in self._in_files else Role.EXTENSION
                yield LocalProject(member, role, name, table)

    def _member(self, folder: str, selections: tuple[Selection, ...]) -> Member | None:
        name = pyproject_of(folder)
        if not (self.root / name).is_file():
            self.inputs.watch(name, *selections)
            return None
        self.inputs.need(name, *selections)
        if name not in self._members:
            self._members[name] = None
            with self.problems.gathering():
                self._members[name] = Member.read(self.root, name)
        return self._members[name]

    def _choose_version(self) -> None:
        if self.python.version:
            return
        projects = list(self._local_projects())
        version, place = self._pinned_version() or (None, None)
        if version is None:
            allowed = SpecifierSet()
            for project in projects:
                allowed &= interpreter.allowed_by(project.member.own)
            version = interpreter.fitting_version(allowed)
        if version != DEFAULT_PYTHON:
            self.python = evolve(self.python, version=version)
            if place:
                self.inputs.need(place.file)
            else:
                files = (project.member.own for project in projects)
                limiting = next(f for f in files if interpreter.allowed_by(f))
                place = limiting.line(("project", "requires-python"))
            self.lines["python", "version"] = place

    def _pinned_version(self) -> tuple[str, Line] | None:
        if not self.python.project:
            return None
        for folder in PurePosixPath(pyproject_of(self.python.project)).parents:
            name = str(folder / ".python-version")
            self.inputs.watch(name)
            if (self.root / name).is_file():
                return interpreter.pinned_version(self.root, name)
        return None

    def _read_settings(
        self, manifest: Manifest, projects: list[LocalProject], target: TargetPython
    ) -> None:
        asked = self.requirements
        supply = Supply.of(self.python, asked, target)
        reader = SettingsReader(self.root, manifest, supply, self.inputs, self.problems)
        for project in projects:
            with self.problems.gathering():
                asked.python_limits += interpreter.open_limits(project.member.own, target.version)
            with self.problems.gathering():
                reader.read(project)
            if project.role is Role.PROJECT and project.member.name not in supply.for_image:
                self._refuse_own_name(project.member, target)
        if self.python.requirements and not any(project.is_top for project in projects):
            with self.problems.gathering():
                listed = (wanted for wanted in asked.packages if isinstance(wanted.place, Line))
                reader.read_for_requirements_files(names_in((w.text for w in listed), target))
        # Several members of a workspace bring the same ones.
        asked.overrides += dict.fromkeys(
            kept for override in reader.overrides for kept in self._keeping_pins(override)
        )
        asked.constraints += dict.fromkeys(reader.constraints)
        if reader.excludes:
            excluded = dict.fromkeys([*self.python.exclude, *reader.excludes])
            self.python = evolve(self.python, exclude=tuple(excluded))

    def _keeping_pins(self, override: Wanted) -> list[Wanted]:
        """An export has the version that an override led to. The override would undo that pin."""
        files = self.requirements.files
        pins = [
            Wanted(wanted.text, wanted.place)
            for wanted in self.requirements.packages
            if isinstance(wanted.place, Line) and wanted.place.file in files
            if wanted.name == override.name and "==" in wanted.text.partition(";")[0]
        ]
        return pins or [override]

    def _refuse_own_name(self, member: Member, target: TargetPython) -> None:
        keys = ("project", "dependencies")
        listed = applying(member.own.as_pyproject().project.dependencies, target)
        if any(canonicalize_name(one.name) == member.name for one in listed):
            cause = f"{member.name} requires itself, and would come from an index"
            way_out = f"Add [python.extensions.{member.name}] to nixgen.toml, with its `path`."
            self.problems.found.append(member.own.problem(keys, cause, way_out))
