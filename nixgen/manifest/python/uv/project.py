"""Turns `python.project` into requirements, locked packages, indexes and settings."""

from functools import cached_property
from pathlib import Path

from attrs import evolve, frozen
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from nixgen.errors import Line, Problems, refusal
from nixgen.manifest.inputs import Inputs, Selection
from nixgen.manifest.model import Python, PythonProject
from nixgen.manifest.python import uv_keys
from nixgen.manifest.python.interpreter import TargetPython
from nixgen.manifest.python.local_requirements import LocalRequirement
from nixgen.manifest.python.locked import LockedPackage
from nixgen.manifest.python.origins import DeclaredSources
from nixgen.manifest.python.pyproject import TomlFile
from nixgen.manifest.python.requirements import RequirementEntry, Requirements, pyproject_of
from nixgen.manifest.python.uv.choice import PLACE, Choice, group_limits
from nixgen.manifest.python.uv.export import selected_packages
from nixgen.manifest.python.uv.indexes import add_indexes
from nixgen.manifest.python.uv.lock_file import UvLock
from nixgen.manifest.python.uv.settings import Settings
from nixgen.manifest.python.uv.sources import SourceEntry, sources_of
from nixgen.manifest.python.uv.walk import Walk
from nixgen.manifest.python.workspace import (
    WORKSPACE,
    Member,
    globs_of,
    is_outside_project,
    member_folders,
    sibling_of,
)
from nixgen.values import checks

Sources = dict[str, tuple[Member, SourceEntry]]

_GLOBS = ("members", "exclude")
_READ = (
    *(Selection(("project", key)) for key in ("name", "dynamic", "requires-python")),
    *(Selection(("project", key)) for key in ("dependencies", "optional-dependencies")),
    Selection(("dependency-groups",)),
    Selection(("build-system", "requires")),
    Selection(("tool", "uv"), uv_keys.HARMLESS),
    *(Selection(("tool", "uv", key)) for key in ("package", "conflicts", "environments")),
    Selection(("tool", "uv", "dependency-groups")),
)
_READ_WITH_LOCK = (*_READ, Selection(("project", "version")))


@frozen(slots=False)
class UvProject:
    root: Path
    table: PythonProject
    member: Member
    lock: UvLock | None
    inputs: Inputs
    problems: Problems

    @classmethod
    def read(
        cls, root: Path, table: PythonProject, inputs: Inputs, problems: Problems
    ) -> "UvProject":
        name = pyproject_of(table.path)
        if not (root / name).is_file():
            raise refusal(PLACE, f"there is no file {name}", "Correct the path.")
        member = Member.read(root, name)
        lock_name = sibling_of(member.workspace_root, "uv.lock")
        if is_outside_project(lock_name) and (root / lock_name).exists():
            raise refusal(
                Line(lock_name),
                "this lock is outside the folder of nixgen.toml, and a flake sees nothing else",
                "Move nixgen.toml beside it, and name this member's folder in python.project.",
            )
        project = cls(root, table, member, UvLock.of(root, member), inputs, problems)
        project._record(member)
        if not is_outside_project(lock_name):
            (inputs.need if project.lock else inputs.watch)(lock_name)
        return project

    @cached_property
    def python_limits(self) -> list[TomlFile]:
        """The files whose `requires-python` the image must meet."""
        files = [*self.member.files, *group_limits(self.table, self.member, self._roots)]
        if self.lock:
            return [*files, self.lock.header]
        return [*files, *(member.own for member in self._members.values())]

    def locked_packages(self, python: Python, target: TargetPython) -> list[LockedPackage]:
        assert self.lock is not None
        choice, install = self._choice, self.table.install
        packages = selected_packages(self.lock, self.member, choice, python.exclude, target)
        if not install and self.member.name not in {*map(canonicalize_name, python.extensions)}:
            packages = [package for package in packages if package.name != self.member.name]
        names = {package.name for package in packages}
        return [
            evolve(
                package,
                editable=install,
                depends=tuple(name for name in package.depends or () if name in names),
            )
            for package in packages
        ]

    def add_settings_of_lock(
        self, python: Python, asked: Requirements, target: TargetPython
    ) -> None:
        """Adds what decides the builds, and the packages that the manifest asks for besides.

        Settings that can affect neither are left out, so that editing them changes no image.
        """
        assert self.lock is not None
        choice = self._choice
        sources: Sources = {
            name: (self.member, source)
            for name, source in sources_of(
                self.member, target, choice.extras, choice.groups
            ).items()
        }
        # What the manifest adds may be a package that another member takes from its own source.
        for member in self._members.values():
            for name, source in sources_of(member, target, choice.extras, choice.groups).items():
                if name not in asked.locked:
                    sources.setdefault(name, (member, source))
        relevant = None if has_additions(python, asked) else set(asked.locked)
        tools = self.member.builds_with(target)
        self._add_settings(
            {n: s for n, s in sources.items() if relevant is None or n in relevant | tools},
            DeclaredSources.of(python, asked, target),
            asked,
            only_for=relevant,
        )
        local = {one["name"]: Line(self.lock.name) for one in self.lock.local_packages.values()}
        elsewhere = {n: Line(s.file.name) for n, (_, s) in sources.items() if s.index is None}
        asked.reserved |= local | elsewhere
        asked.suggested |= self.lock.versions

    def add_unlocked(
        self, python: Python, asked: Requirements, target: TargetPython
    ) -> list[LocalRequirement]:
        """Adds the requirements of a project that has no uv.lock, and returns the local ones."""
        supply = DeclaredSources.of(python, asked, target)
        # A table for a member's own folder only adds to it.
        local = {
            canonicalize_name(name)
            for name, table in python.extensions.items()
            if table.path or not table.has_source
        }
        decided = supply.sourced_for_image - local
        is_lowest_direct = (
            self._settings.file.at(*self._settings.table, "resolution") == "lowest-direct"
        )
        walk = Walk(self.root, target, self._members, decided, is_lowest_direct, self.problems)
        walk.start(self.member, self._choice, install=self.table.install)
        for member in walk.visited:
            self._record(member)
        asked.packages += walk.packages
        asked.left_out += sorted(walk.left_out - walk.local.keys() - supply.extensions)
        for name, (_, source) in walk.sources.items():
            if source.url and name not in supply.sourced_for_image:
                self._add_address(name, source, asked, is_required=name in walk.required)
            elif source.index is None:
                asked.reserved[name] = Line(source.file.name)
        asked.reserved |= {name: Line(member.own.name) for name, member in self._members.items()}
        self._add_settings(walk.sources, supply, asked, only_for=None)
        install = self.table.install
        return [
            evolve(line, editable=install and not line.is_wheel) for line in walk.local.values()
        ]

    def _add_address(
        self, name: str, source: SourceEntry, asked: Requirements, *, is_required: bool
    ) -> None:
        try:
            if "path" in source.table or source.table.get("lfs"):
                cause = "without a uv.lock, nixgen does not follow this source"
                raise checks.InvalidValueError(cause, "Run `uv lock`.")
            entry = RequirementEntry(checks.requirement(f"{name} @ {source.url}"), source.place)
            (asked.packages if is_required else asked.constraints).append(entry)
        except checks.InvalidValueError as error:
            self.problems.add(source.place, error.cause, error.way_out)

    def _add_settings(
        self,
        sources: Sources,
        supply: DeclaredSources,
        asked: Requirements,
        only_for: set[str] | None,
    ) -> None:
        settings, is_locked = self._settings, bool(self.lock)
        settings.check_keys(self.problems)
        bound = {name: pair for name, pair in sources.items() if pair[1].index}
        add_indexes(settings, bound, supply, asked, self.problems, is_locked=is_locked)
        settings.apply(asked, is_locked=is_locked, only_for=only_for)

    @cached_property
    def _choice(self) -> Choice:
        return Choice.of(self.table, self.member, self._roots)

    @property
    def _roots(self) -> list[Member]:
        """Whose extras and groups are chosen: every member's, if the root is no project."""
        is_project = self.member.own.at("project") is not None
        return [self.member, *([] if is_project else self._members.values())]

    @cached_property
    def _settings(self) -> Settings:
        return Settings.of(self.root, self.member, self.inputs)

    @cached_property
    def _members(self) -> dict[str, Member]:
        """The workspace's projects, by name."""
        top = self.member.workspace_root
        found = [self.member, Member(top, top)]
        for folder in member_folders(self.root, self.member):
            name = pyproject_of(folder)
            if name != self.member.own.name:
                found.append(Member(TomlFile.read(self.root, name), top))
                self._need(name)
        if top.at(*WORKSPACE, "members") and not is_outside_project(top.name):
            self.inputs.workspaces.append({key: globs_of(top, key) for key in _GLOBS})
        return {member.name: member for member in found if member.own.at("project", "name")}

    def _record(self, member: Member) -> None:
        for file in member.files:
            self._need(file.name)
        for folder in Path(member.folder).parents:
            self.inputs.watch(str(folder / "pyproject.toml"), Selection(WORKSPACE))

    def _need(self, name: str) -> None:
        if not is_outside_project(name):
            self.inputs.need(name, *(_READ_WITH_LOCK if self.lock else _READ))


def has_additions(python: Python, asked: Requirements) -> bool:
    """Whether the manifest may bring in a package that is not locked, other than pip."""
    return any(
        wanted.name not in asked.locked or Requirement(wanted.text).extras
        for wanted in asked.packages
    ) or any(
        canonicalize_name(name) not in asked.locked or table.extras or table.dependencies
        for name, table in python.extensions.items()
    )
