"""What a project without a uv.lock requires, through its members and path sources."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from attrs import Factory, define, evolve
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from nixgen.errors import Line, Problems
from nixgen.manifest.python.interpreter import TargetPython
from nixgen.manifest.python.local_requirements import LocalRequirement
from nixgen.manifest.python.pyproject import as_list
from nixgen.manifest.python.requirements import RequirementEntry, pyproject_of
from nixgen.manifest.python.uv.choice import PLACE, Choice, group_items, group_owners
from nixgen.manifest.python.uv.sources import SourceEntry, sources_of
from nixgen.manifest.python.workspace import Member
from nixgen.values import checks
from nixgen.values.checks import InvalidValueError

Items = Iterable[tuple[object, Line]]


@define
class Walk:
    root: Path
    target: TargetPython
    members: dict[str, Member]
    """The workspace's, by name."""
    decided: set[str]
    """The packages whose source the manifest gives, or which it excludes."""
    is_lowest_direct: bool
    """Then uv must be given the members' requirements as direct ones."""
    problems: Problems
    packages: list[RequirementEntry] = Factory(list)
    local: dict[str, LocalRequirement] = Factory(dict)
    """The folders and wheels to install."""
    sources: dict[str, tuple[Member, SourceEntry]] = Factory(dict)
    """Those of the packages that a member or a visited project names, in any extra or group."""
    required: set[str] = Factory(set)
    left_out: set[str] = Factory(set)
    """The projects that an installed one requires, and of which only the dependencies count."""
    visited: list[Member] = Factory(list)
    _not_installed: str | None = None
    _seen: set[tuple[str, str]] = Factory(set)

    def start(self, project: Member, choice: Choice, *, install: bool) -> None:
        table = project.own.as_pyproject().project
        self._not_installed = None if install else project.name
        dynamic = {"dependencies", *["optional-dependencies"] * bool(choice.extras)}
        roots = [project]
        if table.name is None and self.members:
            # uv installs every member of a workspace whose root is no project.
            roots += self.members.values()
            for name, member in self.members.items():
                place = project.own.line(("tool", "uv"))
                extras = _extras_of(member, choice.extras)
                self._add_folder(name, member.folder, extras, place, member.is_package)
        elif table.name is None or (dynamic & {*table.dynamic} and not install):
            way_out = "List them there, run `uv lock`, or set install = true."
            cause = f"{project.own.name} does not list its dependencies under [project]"
            self.problems.add(PLACE, cause, way_out)
        elif install and project.is_package:
            place = project.own.line(("project",))
            self._add_folder(project.name, project.folder, choice.extras, place)
        else:
            self._visit(project, choice.extras, is_installed=False)
        for group in choice.groups:
            for owner in group_owners(roots, group):
                sources = sources_of(owner, self.target, choice.extras, choice.groups)
                self._follow(owner, group_items(owner.own, group), sources, is_installed=False)
        for member in self.members.values():
            self._note_sources(member, sources_of(member, self.target, ()))

    def _visit(self, member: Member, extras: Iterable[str], *, is_installed: bool) -> None:
        file, extras = member.own, list(extras)
        keys: dict[str, str] = {
            canonicalize_name(k): k for k in file.table("project", "optional-dependencies")
        }
        sources = sources_of(member, self.target, extras)
        self._note_sources(member, sources)
        self.visited.append(member)
        for extra in ("", *extras):
            if (file.name, extra) not in self._seen and (not extra or extra in keys):
                self._seen.add((file.name, extra))
                path = ("optional-dependencies", keys[extra]) if extra else ("dependencies",)
                self._follow(
                    member, file.items("project", *path), sources, is_installed=is_installed
                )

    def _follow(
        self, owner: Member, items: Items, sources: dict[str, SourceEntry], *, is_installed: bool
    ) -> None:
        """An installed folder brings its own requirements to the solve, but not their sources."""
        for item, place in items:
            try:
                if not isinstance(item, str):
                    way_out = (
                        'Write a requirement, or { include-group = "NAME" } with a known name.'
                    )
                    raise InvalidValueError("this is not a requirement", way_out)
                wanted = RequirementEntry(checks.requirement(item), place)
                requirement = Requirement(wanted.text)
                applies = self.target.matches(requirement.marker)
                if not (applies and self._is_local(owner, wanted, sources.get(wanted.name))):
                    is_direct = self.is_lowest_direct and owner.name in self.members
                    self.packages += [wanted] if is_direct or not is_installed else []
                    self.required |= {wanted.name} if applies else set()
                    if applies and (source := sources.get(wanted.name)):
                        self.sources[wanted.name] = owner, source
            except InvalidValueError as error:
                self.problems.add(place, error.cause, error.way_out)

    def _is_local(
        self, owner: Member, wanted: RequirementEntry, source: SourceEntry | None
    ) -> bool:
        name, place = wanted.name, wanted.place
        assert isinstance(place, Line)
        extras = [canonicalize_name(extra) for extra in Requirement(wanted.text).extras]
        if name == owner.name:
            if name in self.local:
                self._add_folder(name, owner.folder, extras, place)
            else:
                self._visit(owner, extras, is_installed=False)
        elif name in self.decided:
            return False
        elif source and source.path:
            self._add_folder(name, source.path, extras, place, source.table.get("package", True))
        elif name in self.members:
            self._add_folder(name, self.members[name].folder, extras, place)
        elif source and source.table.get("workspace"):
            cause = f"{source.place} takes {name} from the workspace, which has no such member"
            raise InvalidValueError(cause, "Add its folder to tool.uv.workspace.members.")
        else:
            return False
        return True

    def _add_folder(
        self, name: str, path: str, extras: Iterable[str], place: Line, is_package: bool = True
    ) -> None:
        extras = tuple(extras)
        line = self.local.get(name) or LocalRequirement(
            path=checks.relative_path(path),
            place=place,
            name=name,
            extras=(),
            marker=None,
            editable=False,
            hashes=(),
        )
        line.check(self.root)
        is_package = is_package and name != self._not_installed
        member = self.members.get(name)
        if member is None and (self.root / pyproject_of(path)).is_file():
            member = Member.read(self.root, pyproject_of(path))
        if is_package := is_package and not (
            member and member.own.at("tool", "uv", "package") is False
        ):
            self.local[name] = evolve(line, extras=tuple(sorted({*line.extras, *extras})))
        else:
            self.left_out.add(name)
        if member and any((member.own.name, extra) not in self._seen for extra in ("", *extras)):
            self._visit(member, extras, is_installed=is_package)

    def _note_sources(self, member: Member, sources: dict[str, SourceEntry]) -> None:
        """uv applies a source to a package that the project names, under whichever marker."""
        texts = map(str, _all_requirements(member))
        named = {canonicalize_name(re.split(r"[^\w.-]", text.strip())[0]) for text in texts}
        is_dynamic = member.requires((), self.target) is None
        for name, source in sources.items():
            if is_dynamic or name in named:
                self.sources.setdefault(name, (member, source))


def _extras_of(member: Member, chosen: Iterable[str]) -> list[str]:
    """Those that it has, or may turn out to have."""
    project = member.own.as_pyproject().project
    known = set(map(canonicalize_name, project.optional_dependencies))
    return [name for name in chosen if name in known or "optional-dependencies" in project.dynamic]


def _all_requirements(member: Member) -> Iterator[object]:
    file, pyproject = member.own, member.own.as_pyproject()
    yield from pyproject.project.dependencies
    yield from pyproject.build_system.requires
    for listed in pyproject.project.optional_dependencies.values():
        yield from listed
    for listed in file.table("dependency-groups").values():
        yield from as_list(listed)
    for key in ("dev-dependencies", "override-dependencies", "constraint-dependencies"):
        yield from as_list(member.workspace_root.at("tool", "uv", key))
