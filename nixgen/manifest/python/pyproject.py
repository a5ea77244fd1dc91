"""The parts of a pyproject.toml that nixgen reads, with their types checked."""

import contextlib
import json
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from attrs import Factory, frozen

from nixgen.errors import InputError, Keys, Line, Problem, Problems
from nixgen.manifest.lines import dotted, line_of, plain_line_of
from nixgen.manifest.reader import Reader
from nixgen.manifest.text import parse_toml, read_text


@frozen
class ProjectTable:
    name: str | None = None
    version: str | None = None
    requires_python: str | None = None
    dynamic: tuple[str, ...] = ()
    dependencies: tuple[str, ...] = ()
    optional_dependencies: dict[str, tuple[str, ...]] = Factory(dict)


@frozen
class BuildSystem:
    requires: tuple[str, ...] = ()
    build_backend: str = ""
    backend_path: tuple[str, ...] = ()


@frozen
class Pyproject:
    project: ProjectTable = ProjectTable()
    build_system: BuildSystem = BuildSystem()


@frozen
class TomlFile:
    """Another tool's TOML file, in which any key may be absent or have any type."""

    name: str
    text: str
    document: dict[str, Any]

    @classmethod
    def read(cls, root: Path, name: str) -> Self:
        text = read_text(root, name)
        # tomllib is several times quicker, but its errors say less.
        with contextlib.suppress(tomllib.TOMLDecodeError, RecursionError):
            return cls(name, text, tomllib.loads(text))
        return cls(name, text, parse_toml(text, name))

    def at(self, *keys: str) -> Any:
        """Returns the value at `keys`, or None."""
        value: Any = self.document
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def table(self, *keys: str) -> dict[str, Any]:
        return value if isinstance(value := self.at(*keys), dict) else {}

    def line(self, keys: Keys) -> Line:
        return Line(self.name, plain_line_of(self.text, keys) or line_of(self.text, keys))

    def problem(self, keys: Keys, cause: str, way_out: str) -> Problem:
        return Problem(self.line(keys), f"{dotted(keys)}: {cause}", way_out)

    def items(self, *keys: str) -> Iterator[tuple[Any, Line]]:
        """Yields each item of a list with its line."""
        if not (items := as_list(self.at(*keys))):
            return
        # Finding a line may parse the whole file, so do it only for the start of the list.
        number, lines = self.line(keys).number or 1, self.text.split("\n")
        for item in items:
            matching = (
                n for n in range(number, len(lines) + 1) if _line_contains(lines[n - 1], item)
            )
            number = next(matching, number)
            yield item, Line(self.name, number)

    def as_pyproject(self) -> Pyproject:
        problems = Problems()
        pyproject = Reader(problems, allow_unknown=True).read(Pyproject, self.document, {})
        if problems.found:
            raise InputError(*map(self.located, problems.found))
        return pyproject

    def located(self, problem: Problem) -> Problem:
        keys: Keys = () if isinstance(problem.place, Line) else problem.place
        return self.problem(keys, problem.cause, problem.way_out)


def read_pyproject(root: Path, name: str) -> Pyproject:
    return TomlFile.read(root, name).as_pyproject()


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _line_contains(line: str, item: object) -> bool:
    return json.dumps(item, ensure_ascii=False, default=str) in line or f"'{item}'" in line
