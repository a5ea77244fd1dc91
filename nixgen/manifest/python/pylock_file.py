"""A pylock.toml (PEP 751) in `python.requirements`: the Pythons and the packages that it is for."""

import posixpath
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from attrs import frozen
from packaging.markers import InvalidMarker, Marker
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from nixgen.errors import InputError, Line, Problems, refusal
from nixgen.manifest.python.interpreter import TargetPython, allows
from nixgen.manifest.python.locked import LockedPackage, locked_packages
from nixgen.manifest.python.pylock_entries import MAKE_AGAIN, checked_entry, python_tags
from nixgen.manifest.python.pyproject import TomlFile
from nixgen.manifest.reader import Reader
from nixgen.manifest.text import parse_toml, read_text
from nixgen.stack.platforms import Platform
from nixgen.values import checks
from nixgen.values.checks import InvalidValueError

_MAX_MEGABYTES = 64
_PACKAGE_HEADER = re.compile(r"^[ \t]*\[\[[ \t]*packages[ \t]*\]\]", re.MULTILINE)
_UPDATE_HINT = "Update {name} with the tool that wrote that file."
_OTHER_PYTHON = "Set python.version in nixgen.toml to one that fits, or make the lock for Linux."

_known_format = checks.matching(r"1(\.\d+)*", "a format that this nixgen reads", "Upgrade nixgen.")


def _marker(text: object) -> Marker:
    try:
        return Marker(str(text))
    except InvalidMarker as error:
        cause = f"this marker is wrong: {str(error).splitlines()[0]}"
        raise InvalidValueError(cause, MAKE_AGAIN) from None


@frozen
class _Header:
    lock_version: Annotated[str, _known_format]
    environments: tuple[Annotated[str, _marker], ...] = ()
    default_groups: tuple[str, ...] = ()


@frozen
class Pylock:
    root: Path
    header: TomlFile
    """Its text ends before the packages, since finding a line in it parses all of it."""
    environments: tuple[Marker, ...]
    groups: tuple[str, ...]
    packages: list[tuple[dict[str, Any], Line]]

    @classmethod
    def read(cls, root: Path, name: str) -> Self:
        text = read_text(root, name, _MAX_MEGABYTES)
        try:
            # Ten times as fast as tomlkit, which has the better errors.
            document = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError):
            document = parse_toml(text, name)
        tables = document.get("packages")
        if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
            raise refusal(Line(name), "this has no list of [[packages]]", MAKE_AGAIN)
        starts = [found.start() for found in _PACKAGE_HEADER.finditer(text)]
        if starts and len(starts) == len(tables):
            places, text = list(_lines_at(starts, text, name)), text[: starts[0]]
        else:
            places = [Line(name)] * len(tables)
        file, problems = TomlFile(name, text, document), Problems()
        header = Reader(problems, allow_unknown=True).read(_Header, document, {"lock_version": ""})
        if problems.found:
            raise InputError(*map(file.located, problems.found))
        environments = tuple(map(_marker, header.environments))
        packages = list(zip(tables, places, strict=True))
        return cls(root, file, environments, header.default_groups, packages)

    def suits(self, version: str, platform: Platform) -> bool:
        """pip and `uv pip compile` lock for one Python, and only the wheels' names say which."""
        target, minor = TargetPython(version, platform), int(version.split(".")[1])
        tags = (python_tags(table) for table, _ in self._applying(target, Problems()))
        return self._is_for(target) and all(
            any(oldest == minor or (and_later and oldest < minor) for oldest, and_later in one)
            for one in filter(None, tags)
        )

    def locked(self, target: TargetPython, problems: Problems) -> Iterator[LockedPackage]:
        """With the lock's default groups, and no extras."""
        if not self._is_for(target):
            cause = f"none fits the image, with Python {target.version} on {target.platform.system}"
            raise InputError(self.header.problem(("environments",), cause, _OTHER_PYTHON))
        seen: dict[str, Line] = {}
        for table, place in self._applying(target, problems):
            try:
                entry = checked_entry(table, self.root, posixpath.dirname(place.file))
                _check_python(entry.get("requires-python", ""), target.version)
                document = {"packages": [entry]}
                (package,) = locked_packages(document, place, lambda _: True, _UPDATE_HINT)
                if package.name in seen:
                    cause = f"its entry at {seen[package.name]} applies to this image too"
                    raise InvalidValueError(cause, MAKE_AGAIN)
                seen[package.name] = place
                yield package
            except InvalidValueError as error:
                problems.add(
                    place, f"{table.get('name', 'packages')}: {error.cause}", error.way_out
                )

    def _is_for(self, target: TargetPython) -> bool:
        return not self.environments or any(map(target.matches, self.environments))

    def _applying(
        self, target: TargetPython, problems: Problems
    ) -> Iterator[tuple[dict[str, Any], Line]]:
        for table, place in self.packages:
            try:
                marker = _marker(table["marker"]) if "marker" in table else None
                if target.matches(marker, groups=self.groups):
                    yield table, place
            except InvalidValueError as error:
                problems.add(place, error.cause, error.way_out)


def _lines_at(positions: list[int], text: str, name: str) -> Iterator[Line]:
    number = 1
    for before, position in zip([0, *positions], positions, strict=False):
        number += text.count("\n", before, position)
        yield Line(name, number)


def _check_python(required: str, version: str) -> None:
    try:
        allowed = SpecifierSet(required)
    except InvalidSpecifier:
        raise InvalidValueError(f"{required!r} is not a range of versions", MAKE_AGAIN) from None
    if not allows(allowed, version):
        cause = f"this asks for Python {allowed}, but the image has {version}"
        raise InvalidValueError(cause, _OTHER_PYTHON)
