"""Completes `[python]` with what requirements files and local projects' pyproject.toml imply."""

from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from attrs import Factory, define, evolve
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from nixgen.errors import Keys, Line, Problems
from nixgen.manifest.inputs import Inputs, Selection
from nixgen.manifest.model import Manifest, Python
from nixgen.manifest.python import interpreter
from nixgen.manifest.python.interpreter import DEFAULT_PYTHON, TargetPython
from nixgen.manifest.python.local_packages import (
    extension_table_for,
    package_folder,
    wheel_requirement_for,
)
from nixgen.manifest.python.local_requirements import LocalRequirement
from nixgen.manifest.python.locked import LockedPackage, completed_table, requirement_problems
from nixgen.manifest.python.locked_sources import check_source, url_requirement_for
from nixgen.manifest.python.origins import DeclaredSources
from nixgen.manifest.python.pylock_file import Pylock
from nixgen.manifest.python.pyproject import TomlFile
from nixgen.manifest.python.requirements import RequirementEntry, Requirements, pyproject_of
from nixgen.manifest.python.tool_settings import LocalProject, Role, SettingsReader
from nixgen.manifest.python.uv.project import UvProject, has_additions
from nixgen.manifest.python.workspace import Member, applicable_names
from nixgen.manifest.python.written_secrets import secret_problems
from nixgen.recipes.tables import Extension
from nixgen.stack.platforms import Platform
from nixgen.values.checks import InvalidValueError

_PACKAGE_KEYS = (
    *(
        Selection(("project", key))
        for key in ("name", "dynamic", "dependencies", "requires-python")
    ),
    Selection(("project", "optional-dependencies")),
    Selection(("build-system", "requires")),
)


@define
class ImpliedPython:
    """Calling `complete` updates `python` and `requirements`, and fills `inputs` and `lines`."""

    root: Path
    python: Python
    requirements: Requirements
    problems: Problems
    inputs: Inputs = Factory(Inputs)
    lines: dict[Keys, Line] = Factory(dict)
    """For each key that was added to the manifest, the line that implied it."""
    _from_requirements_files: set[str] = Factory(set)
    _from_project: set[str] = Factory(set)
    _project: UvProject | None = None
    _pylocks: list[Pylock] = Factory(list)
    _members: dict[str, Member | None] = Factory(dict)

    def complete(self, manifest: Manifest) -> None:
        local, self.requirements.local = self.requirements.local, []
        # Evaluating a marker needs the Python version, so only lines without one can affect it.
        for line in (line for line in local if line.marker is None):
            self._add_local_requirement(line)
        with self.problems.gathering():
            if table := self.python.project:
                self._project = UvProject.read(self.root, table, self.inputs, self.problems)
        for name in self.requirements.pylocks:
            with self.problems.gathering():
                self._pylocks.append(Pylock.read(self.root, name))
        with self.problems.gathering():
            self._choose_version(manifest.platform)
        target = TargetPython(self.python.version or DEFAULT_PYTHON, manifest.platform)
        for line in local:
            if line.marker and target.matches(line.marker):
                self._add_local_requirement(line)
        with self.problems.gathering():
            self._add_project(target)
        for pylock in self._pylocks:
            with self.problems.gathering():
                limits = interpreter.check_requires_python(pylock.header, target.version)
                self.requirements.python_limits += limits
                self.add_locked(pylock.locked(target, self.problems), target)
        if (projects := list(self._local_projects())) or self.python.requirements or self._project:
            self._read_settings(evolve(manifest, python=self.python), projects, target)
        self._refuse_secrets()

    def add_locked(self, packages: Iterable[LockedPackage], target: TargetPython) -> None:
        """Takes the packages of another tool's lock, less those in `python.exclude`.

        Call it once the requirements files are read, and before `_read_settings`.
        """
        asked, excluded = self.requirements, set(map(canonicalize_name, self.python.exclude))
        entries = [
            wanted
            for wanted in (*asked.packages, *asked.constraints, *asked.overrides)
            if target.matches(Requirement(wanted.text).marker)
        ]
        for package in packages:
            if package.name in excluded:
                continue
            for wanted in (wanted for wanted in entries if wanted.name == package.name):
                self.problems.found += requirement_problems(package, wanted.text, wanted.place)
            try:
                with self.problems.gathering():
                    self._add_locked(package)
            except InvalidValueError as error:
                self.problems.add(package.place, f"{package.name}: {error.cause}", error.way_out)

    def _refuse_secrets(self) -> None:
        indexes = [index.url for index in self.requirements.indexes]
        refused = {problem.place for problem in self.problems.found}
        for name in self.inputs.needed:
            with self.problems.gathering():
                found = secret_problems(self.root, name, indexes)
                self.problems.found += (one for one in found if one.place not in refused)

    def _add_project(self, target: TargetPython) -> None:
        project, asked = self._project, self.requirements
        if project is None:
            return
        for file in project.python_limits:
            asked.python_limits += interpreter.check_requires_python(file, target.version)
        if project.lock:
            self.add_locked(project.locked_packages(self.python, target), target)
            project.add_settings_of_lock(self.python, asked, target)
            return
        for line in project.add_unlocked(self.python, asked, target):
            self._add_local_requirement(line)
            self._from_project.add(str(line.name))

    def _add_locked(self, package: LockedPackage) -> None:
        name, pin, tables = package.name, package.pin, self.python.extensions
        if (other := self.requirements.locked.get(name)) and other.pin != pin:
            self.problems.found.append(other.problem_with(package.place, f"another {name}"))
            return
        check_source(self.root, package)
        if pin.version is None and not package.folder:
            # Only building it tells its version, and uv can do that.
            self.requirements.packages.append(url_requirement_for(package))
            return
        self.requirements.locked[name] = package
        written = next((key for key in tables if canonicalize_name(key) == name), None)
        if written or package.folder:
            key = written or name
            keys = ("python", "extensions", key)
            if not written:
                self.lines[keys] = package.place
            table = tables.get(key, Extension())
            # A table that is refused here is left out, so that it is not refused twice.
            self.python = evolve(self.python, extensions={k: tables[k] for k in tables if k != key})
            self.python = evolve(
                self.python, extensions=tables | {key: completed_table(package, table, keys)}
            )

    def _add_local_requirement(self, local: LocalRequirement) -> None:
        tables = self.python.extensions
        try:
            local.check(self.root)
            if local.is_wheel:
                wheel = wheel_requirement_for(self.root, local)
                if all(canonicalize_name(name) != wheel.name for name in tables):
                    self.requirements.packages.append(wheel)
                    self.inputs.need(local.path)
                return
            assert isinstance(local.place, Line)
            with self.problems.gathering():
                name, table = extension_table_for(self.root, local, tables)
                keys = ("python", "extensions", name)
                if keys in self.lines and table.path != local.path:
                    cause = f"{self.lines[keys]} has another folder for {name}"
                    raise InvalidValueError(cause, "Remove one of the two.")
                if name not in tables:
                    self.lines[keys] = local.place
                self._from_requirements_files.add(name)
                self.python = evolve(self.python, extensions=tables | {name: table})
        except InvalidValueError as error:
            self.problems.add(local.place, error.cause, error.way_out)

    def _local_projects(self) -> Iterator[LocalProject]:
        for name, table in self.python.extensions.items():
            folder = package_folder(table)
            member = self._read_member(folder, _PACKAGE_KEYS) if folder else None
            # A patch may change pyproject.toml, so a patched one is checked when it is locked.
            if member and not table.patches:
                role = Role.LINE if name in self._from_requirements_files else Role.EXTENSION
                if canonicalize_name(name) in {*self.requirements.locked, *self._from_project}:
                    role = Role.MEMBER
                yield LocalProject(member, role, name, table)

    def _read_member(self, folder: str, selections: tuple[Selection, ...]) -> Member | None:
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

    def _choose_version(self, platform: Platform) -> None:
        """Sets an unset Python version from `.python-version`, or else from `requires-python`."""
        if self.python.version:
            return
        files: list[TomlFile] = [*self._project.python_limits] if self._project else []
        files += (project.member.own for project in self._local_projects())
        files += (pylock.header for pylock in self._pylocks)
        version, place = self._pinned_version() or (None, None)
        if version is None:
            allowed = SpecifierSet()
            for file in files:
                allowed &= interpreter.requires_python(file)
            version = nearest = interpreter.nearest_allowed_version(allowed)
            for one in interpreter.allowed_versions(allowed):
                if all(pylock.suits(one, platform) for pylock in self._pylocks):
                    version = one
                    break
            if version != nearest:
                place = Line(self._pylocks[0].header.name)
        if version != DEFAULT_PYTHON:
            self.python = evolve(self.python, version=version)
            if place:
                self.inputs.need(place.file)
            else:
                limiting = next(f for f in files if interpreter.requires_python(f))
                place = limiting.line(interpreter.requires_python_keys(limiting))
            self.lines["python", "version"] = place

    def _pinned_version(self) -> tuple[str, Line] | None:
        if not self.python.project:
            return None
        for folder in PurePosixPath(pyproject_of(self.python.project.path)).parents:
            name = str(folder / ".python-version")
            self.inputs.watch(name)
            if (self.root / name).is_file():
                return interpreter.pinned_version(self.root, name)
        return None

    def _read_settings(
        self, manifest: Manifest, projects: list[LocalProject], target: TargetPython
    ) -> None:
        requirements = self.requirements
        supply = DeclaredSources.of(self.python, requirements, target)
        is_added_to = has_additions(self.python, requirements)
        reader = SettingsReader(
            self.root, manifest, supply, self.inputs, self.problems, is_added_to
        )
        with self.problems.gathering():
            if own := self._project:
                reader.read_project(
                    LocalProject(own.member, Role.PROJECT), is_locked=bool(own.lock)
                )
        for project in projects:
            with self.problems.gathering():
                requirements.python_limits += interpreter.check_requires_python(
                    project.member.own, target.version
                )
            with self.problems.gathering():
                reader.read(project)
        has_lists = set(requirements.files) - set(requirements.pylocks)
        if has_lists and not (own or any(one.is_root for one in projects)):
            with self.problems.gathering():
                listed = (
                    wanted for wanted in requirements.packages if isinstance(wanted.place, Line)
                )
                reader.read_for_requirements_files(
                    applicable_names((w.text for w in listed), target)
                )
        # Members of one workspace share their overrides, so drop the duplicates.
        requirements.overrides += dict.fromkeys(
            kept for override in reader.overrides for kept in self._override_or_pins(override)
        )
        requirements.python_limits = list(dict.fromkeys(requirements.python_limits))
        requirements.constraints += dict.fromkeys(reader.constraints)
        if reader.excludes:
            excluded = dict.fromkeys([*self.python.exclude, *reader.excludes])
            self.python = evolve(self.python, exclude=tuple(excluded))

    def _override_or_pins(self, override: RequirementEntry) -> list[RequirementEntry]:
        """Returns the requirements files' exact pins of the package, or else the override.

        An exported file already has the version that the override led to, and applying the override
        again would undo that pin.
        """
        files = self.requirements.files
        pins = [
            RequirementEntry(wanted.text, wanted.place)
            for wanted in self.requirements.packages
            if isinstance(wanted.place, Line) and wanted.place.file in files
            if wanted.name == override.name and "==" in wanted.text.partition(";")[0]
        ]
        return pins or [self._with_source(override)]

    def _with_source(self, override: RequirementEntry) -> RequirementEntry:
        """An override replaces every requirement of its package, the one with its address too."""
        forced, asked = Requirement(override.text), self.requirements
        same = (w for w in (*asked.packages, *asked.constraints) if w.name == override.name)
        urls = (Requirement(w.text).url for w in same if isinstance(w.place, Line))
        if forced.url or not (url := next(filter(None, urls), None)):
            return override
        forced.url, forced.specifier = url, SpecifierSet()
        return evolve(override, text=str(forced))
