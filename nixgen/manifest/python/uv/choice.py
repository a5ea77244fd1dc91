"""The extras and dependency groups that the manifest chooses of a project."""

from collections.abc import Iterator
from itertools import combinations
from typing import Self

from attrs import frozen
from packaging.utils import canonicalize_name

from nixgen.errors import Line, Place, Problems
from nixgen.manifest.model import PythonProject
from nixgen.manifest.python.pyproject import TomlFile, as_list
from nixgen.manifest.python.workspace import Member
from nixgen.values.checks import suggestion

PLACE = ("python", "project")
_DEFAULT_GROUPS = ("tool", "uv", "default-groups")
_LEGACY_DEV = ("tool", "uv", "dev-dependencies")


@frozen
class Choice:
    """Each name, with the place that chooses it."""

    extras: dict[str, Place]
    groups: dict[str, Place]

    @classmethod
    def of(cls, table: PythonProject, member: Member) -> Self:
        """Raises for a name that the project lacks, and for a pair that conflicts."""
        problems = Problems()
        extras: dict[str, Place] = {
            canonicalize_name(name): (*PLACE, "extras", n) for n, name in enumerate(table.extras)
        }
        groups: dict[str, Place] = {
            canonicalize_name(name): (*PLACE, "groups", n)
            for n, name in enumerate(table.groups or ())
        }
        if table.groups is None:
            groups = _default_groups(member.own)

        project = member.own.as_pyproject().project
        known_extras: list[str] = list(map(canonicalize_name, project.optional_dependencies))
        known_groups = [name for file in member.files for name in group_names(file)]
        checked = [("group", groups, known_groups)]
        if "optional-dependencies" not in project.dynamic:
            checked.append(("extra", extras, known_extras))
        for kind, chosen, known in checked:
            for name in sorted(chosen.keys() - set(known)):
                way_out = suggestion(name, known) if known else "Remove it."
                problems.add(chosen[name], f"{member.own.name} has no {kind} {name}", way_out)
        choice = cls(extras, groups)
        choice._check_conflicts(member, problems)
        problems.raise_any()
        return choice

    def _check_conflicts(self, member: Member, problems: Problems) -> None:
        places = {"extra": self.extras, "group": self.groups}
        for file in member.files:
            owner = file.at("project", "name")
            for items in as_list(file.at("tool", "uv", "conflicts")):
                chosen = [
                    (kind, name)
                    for item in as_list(items)
                    if isinstance(item, dict)
                    if canonicalize_name(str(item.get("package", owner))) == member.name
                    for kind in places.keys() & item.keys()
                    if (name := canonicalize_name(str(item[kind]))) in places[kind]
                ]
                for (kind, name), (other_kind, other) in combinations(chosen, 2):
                    problems.add(
                        places[other_kind][other],
                        f"{file.line(('tool', 'uv', 'conflicts'))} says that the {kind} {name}"
                        f" and the {other_kind} {other} conflict",
                        "Choose one of them, or give each a variant.",
                    )


def group_names(file: TomlFile) -> list[str]:
    legacy = ["dev"] if file.at(*_LEGACY_DEV) is not None else []
    return list(dict.fromkeys([*map(canonicalize_name, file.table("dependency-groups")), *legacy]))


def group_items(file: TomlFile, group: str) -> Iterator[tuple[object, Line]]:
    """The requirements of a group, with those of the groups that it includes."""
    if group == "dev":
        yield from file.items(*_LEGACY_DEV)
    unread = {canonicalize_name(key): key for key in file.table("dependency-groups")}
    waiting = [group]
    for name in waiting:
        key = unread.pop(canonicalize_name(name), None)
        for item, place in file.items("dependency-groups", key) if key else ():
            included = item.get("include-group") if isinstance(item, dict) else None
            if isinstance(included, str) and canonicalize_name(included) in group_names(file):
                waiting.append(included)
            else:
                yield item, place


def _default_groups(file: TomlFile) -> dict[str, Place]:
    """Unlike in uv, `dev` counts only if it is listed: an image is not for development."""
    listed = file.at(*_DEFAULT_GROUPS)
    names = group_names(file) if listed == "all" else as_list(listed)
    place = file.line(_DEFAULT_GROUPS) if names else PLACE
    return {canonicalize_name(str(name)): place for name in names}
