"""Reads nixgen.toml and the files that it names into a checked `Project`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from attrs import evolve, frozen

from nixgen.errors import InputError, Keys, Line, Problem, Problems, refusal
from nixgen.manifest.inputs import Inputs
from nixgen.manifest.lines import dotted, line_of
from nixgen.manifest.model import Manifest
from nixgen.manifest.python.implied import ImpliedPython
from nixgen.manifest.python.requirements import Requirements, gather_requirements
from nixgen.manifest.reader import Reader
from nixgen.manifest.rules import broken_rules, namesake_problems
from nixgen.manifest.text import parse_toml, read_text
from nixgen.net.credentials import Logins

FILE_NAME = "nixgen.toml"

# Finding a line takes a parse of the file.
_MOST_LISTED = 50


@frozen
class Project:
    root: Path
    manifest: Manifest
    """With what its requirements files and local projects imply."""
    requirements: Requirements
    inputs: Inputs
    _text: str
    _written: dict[Keys, str | int]
    _implied: dict[Keys, Line]

    @property
    def logins(self) -> Logins:
        asked = self.requirements
        default: dict[str, str | None] = {asked.default_index: None} if asked.default_index else {}
        return Logins(default | {i.url: i.name for i in asked.indexes}, self.manifest.mirrors)

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Gives the problems raised inside their lines in the manifest."""
        try:
            yield
        except InputError as error:
            raise _located(self._text, [self.as_written(p) for p in error.problems]) from None

    def as_written(self, problem: Problem) -> Problem:
        if isinstance(problem.place, Line):
            return problem
        for implied, line in self._implied.items():
            if problem.place[: len(implied)] == implied:
                return evolve(problem, place=line)
        keys: Keys = ()
        for key in problem.place:
            keys += (self._written.get((*keys, key), key),)
        return evolve(problem, place=keys)


def load_project(folder: Path) -> Project:
    """Raises an `InputError` with every problem that can be found without the network."""
    root = folder.resolve()
    if not (root / FILE_NAME).exists():
        raise refusal(
            Line(str(root / FILE_NAME)),
            "there is no manifest here",
            "Run `nixgen init`, or name the project's folder with -C.",
        )
    text = read_text(root, FILE_NAME)
    of_values, of_rules = Problems(), Problems()
    reader = Reader(of_values)
    manifest = reader.read(Manifest, parse_toml(text, FILE_NAME), stand_ins={"name": ""})

    requirements, inputs, lines = Requirements(), Inputs(), {}
    if manifest.python:
        requirements = gather_requirements(root, manifest.python, of_rules)
        implied = ImpliedPython(root, manifest.python, requirements, of_rules)
        implied.complete(manifest)
        manifest = evolve(manifest, python=implied.python)
        inputs, lines = implied.inputs, implied.lines
    of_rules.found += broken_rules(manifest, root, reader.rejected)
    of_rules.found += namesake_problems(manifest, requirements)
    project = Project(root, manifest, requirements, inputs, text, reader.written, lines)
    if problems := of_values.found + [project.as_written(p) for p in of_rules.found]:
        raise _located(text, list(dict.fromkeys(problems)))
    return project


def _located(text: str, problems: list[Problem]) -> InputError:
    def locate(problem: Problem) -> tuple[tuple[bool, str, int], Problem]:
        line, cause = problem.place, problem.cause
        if not isinstance(line, Line):
            cause = f"{dotted(line)}: {cause}" if line else cause
            line = Line(FILE_NAME, line_of(text, line))
        order = (line.file != FILE_NAME, line.file, line.number or 0)
        return order, Problem(line, cause, problem.way_out)

    listed = [p for _, p in sorted(map(locate, problems[:_MOST_LISTED]), key=lambda pair: pair[0])]
    if more := len(problems[_MOST_LISTED:]):
        listed.append(Problem(Line(FILE_NAME), f"and {more} more", "Mend these first."))
    return InputError(*listed)
