"""The extras and dependency groups that the manifest chooses of a project."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Self

from attrs import frozen
from packaging.utils import canonicalize_name

from nixgen.errors import Line, Place, Problems
from nixgen.manifest.model import PythonProject
from nixgen.manifest.python.interpreter import GroupLimit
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
    def of(cls, table: PythonProject, member: Member, roots: Sequence[Member]) -> Self:
        """Raises for a name that all of `roots` lack, and for a pair that conflicts."""
        problems = Problems()
        extras: dict[str, Place] = {
            canonicalize_name(name): (*PLACE, "extras", n) for n, name in enumerate(table.extras)
        }
        groups = _chosen_groups(table, member)

        projects = [root.own.as_pyproject().project for root in roots]
        known_extras: list[str] = [
            canonicalize_name(name) for one in projects for name in one.optional_dependencies
        ]
        known_groups = [name for one in roots for file in one.files for name in group_names(file)]
        checked = [("group", groups, known_groups)]
        if not any("optional-dependencies" in one.dynamic for one in projects):
            checked.append(("extra", extras, known_extras))
        for kind, chosen, known in checked:
            for name in sorted(chosen.keys() - set(known)):
                way_out = suggestion(name, known) if known else "Remove it."
                problems.add(chosen[name], f"{member.own.name} has no {kind} {name}", way_out)
        choice = cls(extras, groups)
        for root in roots:
            choice._check_conflicts(root, problems)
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


def group_owners(roots: Sequence[Member], group: str) -> list[Member]:
    """Who defines a group. A member's own replaces its workspace's."""
    owners = {}
    for root in roots:
        if file := next((one for one in root.files if group in group_names(one)), None):
            owners[file.name] = Member(file, root.workspace_root)
    return list(owners.values())


def group_limits(
    table: PythonProject, member: Member, roots: Sequence[Member]
) -> Iterator[GroupLimit]:
    """The `requires-python` of the chosen groups, and of those that they include."""
    for group in _chosen_groups(table, member):
        for file in (owner.own for owner in group_owners(roots, group)):
            reached = _with_included(file, group)
            for key in file.table("tool", "uv", "dependency-groups"):
                if canonicalize_name(key) in reached:
                    yield GroupLimit(file.name, file.text, file.document, key)


def _with_included(file: TomlFile, group: str) -> list[str]:
    unread: dict[str, object] = {
        canonicalize_name(key): items for key, items in file.table("dependency-groups").items()
    }
    reached = [group]
    for name in reached:
        tables = (item for item in as_list(unread.pop(name, None)) if isinstance(item, dict))
        reached += [canonicalize_name(str(table.get("include-group"))) for table in tables]
    return reached


def _chosen_groups(table: PythonProject, member: Member) -> dict[str, Place]:
    if table.groups is None:
        return _default_groups(member.own)
    return {canonicalize_name(name): (*PLACE, "groups", n) for n, name in enumerate(table.groups)}


def _default_groups(file: TomlFile) -> dict[str, Place]:
    """Unlike in uv, `dev` counts only if it is listed: an image is not for development."""
    listed = file.at(*_DEFAULT_GROUPS)
    names = group_names(file) if listed == "all" else as_list(listed)
    place = file.line(_DEFAULT_GROUPS) if names else PLACE
    return {canonicalize_name(str(name)): place for name in names}
