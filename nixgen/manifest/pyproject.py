"""The parts of a pyproject.toml that nixgen reads, with their types checked."""

from pathlib import Path

from attrs import Factory, frozen

from nixgen.errors import InputError, Keys, Line, Problem, Problems
from nixgen.manifest.lines import dotted, line_of
from nixgen.manifest.reader import Reader
from nixgen.manifest.text import parse_toml, read_text


@frozen
class ProjectTable:
    name: str | None = None
    version: str | None = None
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


def read_pyproject(root: Path, name: str) -> Pyproject:
    text, problems = read_text(root, name), Problems()
    pyproject = Reader(problems, allow_unknown=True).read(Pyproject, parse_toml(text, name), {})

    def located(problem: Problem) -> Problem:
        keys: Keys = () if isinstance(problem.place, Line) else problem.place
        line = Line(name, line_of(text, keys))
        return Problem(line, f"{dotted(keys)}: {problem.cause}", problem.way_out)

    if problems.found:
        raise InputError(*map(located, problems.found))
    return pyproject
