"""Chooses the image's Python version from the manifest, `.python-version` and `requires-python`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from attrs import frozen
from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from nixgen.errors import InputError, Line, Problem, refusal
from nixgen.manifest.python.pyproject import TomlFile
from nixgen.manifest.python.requirements import RequirementEntry
from nixgen.manifest.text import read_text
from nixgen.stack.platforms import Platform
from nixgen.values import checks

DEFAULT_PYTHON = "3.12"

_NEWEST_PATCH = 99


@frozen
class TargetPython:
    """The image's Python, against which environment markers are evaluated."""

    version: str
    platform: Platform

    def matches(
        self, marker: Marker | None, extras: Sequence[str] = (), *, groups: Sequence[str] = ()
    ) -> bool:
        """Whether `marker` is true in the image. No value is taken from this host.

        Only a pylock.toml asks for `groups`.
        """
        release = _releases(self.version)[-1]
        environment: dict[str, str | frozenset[str]] = {
            "dependency_groups": frozenset(groups),
            "extras": frozenset(),
            "implementation_name": "cpython",
            "implementation_version": release,
            "os_name": "posix",
            "platform_machine": self.platform.machine,
            "platform_python_implementation": "CPython",
            "platform_release": "0",
            "platform_system": "Linux",
            "platform_version": "",
            "python_full_version": release,
            "python_version": release.rpartition(".")[0],
            "sys_platform": "linux",
        }
        try:
            return marker is None or any(
                marker.evaluate(environment | {"extra": extra}) for extra in ("", *extras)
            )
        except (UndefinedComparison, UndefinedEnvironmentName, KeyError):
            # uv also ignores a comparison that it cannot evaluate.
            return True


@frozen
class GroupLimit(TomlFile):
    """A pyproject.toml, of which the `requires-python` of one dependency group is meant."""

    group: str


def pinned_version(root: Path, name: str) -> tuple[str, Line] | None:
    """Returns the first entry of a `.python-version` file, and its line."""
    for number, line in enumerate(read_text(root, name).splitlines(), start=1):
        if entry := line.partition("#")[0].strip():
            place = Line(name, number)
            try:
                return checks.python_version(re.sub(r"^c?python[@-]?", "", entry)), place
            except checks.InvalidValueError as error:
                way_out = "Set python.version in nixgen.toml, which wins over this file."
                raise refusal(place, error.cause, way_out) from None
    return None


def requires_python(file: TomlFile) -> SpecifierSet:
    """Returns the `requires-python` of a pyproject.toml or a lock."""
    text = file.at(*requires_python_keys(file))
    try:
        return SpecifierSet("" if text is None else str(text))
    except InvalidSpecifier:
        cause, way_out = f"{text!r} is not a range of versions", 'Write one such as ">=3.10".'
        raise InputError(file.problem(requires_python_keys(file), cause, way_out)) from None


def requires_python_keys(file: TomlFile) -> tuple[str, ...]:
    if isinstance(file, GroupLimit):
        return ("tool", "uv", "dependency-groups", file.group, "requires-python")
    is_lock = not file.name.endswith("pyproject.toml")
    return ("requires-python",) if is_lock else ("project", "requires-python")


def newest_allowed_release(version: str, file: TomlFile) -> str:
    releases = _releases(version)
    return [releases[-1], *requires_python(file).filter(releases)][-1]


def nearest_allowed_version(allowed: SpecifierSet) -> str:
    """Returns the default version if it is allowed, or else the nearest one that is."""
    return next(allowed_versions(allowed), DEFAULT_PYTHON)


def allowed_versions(allowed: SpecifierSet) -> Iterator[str]:
    """The nearest to the default first."""
    default = int(DEFAULT_PYTHON.partition(".")[2])
    minors = range(checks.OLDEST_PYTHON[1], 2 * default)
    for minor in sorted(minors, key=lambda minor: (abs(minor - default), -minor)):
        if releases := list(allowed.filter(_releases(f"3.{minor}"))):
            yield releases[-1].removesuffix(f".{_NEWEST_PATCH}")


def allows(allowed: SpecifierSet, version: str) -> bool:
    """Whether some patch release of `version` is allowed."""
    return any(allowed.filter(_releases(version)))


def check_requires_python(file: TomlFile, version: str) -> Iterator[RequirementEntry]:
    """Checks `version` against the file's `requires-python`, and raises if it is ruled out.

    If that depends on the patch release, yields the requirement to be checked after solving.
    """
    allowed = requires_python(file)
    fits = [release in allowed for release in _releases(version)]
    if not all(fits):
        limit = RequirementEntry(f"python{allowed}", file.line(requires_python_keys(file)))
        if not any(fits):
            raise InputError(requires_python_problem(limit, version, requires_python_keys(file)))
        yield limit


def requires_python_problem(
    limit: RequirementEntry, version: str, keys: Sequence[str] = ("project", "requires-python")
) -> Problem:
    """Returns the problem to report when `version` does not meet a `requires-python`."""
    allowed = Requirement(limit.text).specifier
    return Problem(
        limit.place,
        f"{'.'.join(keys)}: this asks for Python {allowed}, but the image has {version}",
        "Set python.version in nixgen.toml to one that fits.",
    )


def _releases(version: str) -> list[str]:
    """Lists the patch releases that `version` could turn out to be."""
    has_patch = version.count(".") == 2
    return [version] if has_patch else [f"{version}.{n}" for n in range(_NEWEST_PATCH + 1)]
