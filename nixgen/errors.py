"""The errors that end a command with a message instead of a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

from attrs import frozen

Keys = tuple[str | int, ...]
"""A location in the manifest, as the keys and list indexes that lead to it."""


@frozen
class Line:
    file: str
    number: int | None = None

    def __str__(self) -> str:
        return self.file if self.number is None else f"{self.file}:{self.number}"


Place = Keys | Line


@frozen
class Problem:
    """One thing that is wrong with the user's input: where, why, and how to fix it."""

    place: Place
    cause: str
    way_out: str


class NixgenError(Exception):
    """A command failed. `way_out` tells the user what to do about it."""

    exit_code = 1

    def __init__(self, cause: str, way_out: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.way_out = way_out


class InputError(Exception):
    """The user's files or arguments are wrong."""

    exit_code = 2

    def __init__(self, *problems: Problem) -> None:
        super().__init__("; ".join(problem.cause for problem in problems))
        self.problems = problems


def refusal(place: Place, cause: str, way_out: str) -> InputError:
    """Returns an `InputError` with a single problem."""
    return InputError(Problem(place, cause, way_out))


class Problems:
    """Collects problems, so that they can all be reported at once."""

    def __init__(self) -> None:
        self.found: list[Problem] = []

    def add(self, place: Place, cause: str, way_out: str) -> None:
        self.found.append(Problem(place, cause, way_out))

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Adds the problems of an `InputError` that the block raises, and carries on."""
        try:
            yield
        except InputError as error:
            self.found += error.problems

    def raise_any(self) -> None:
        if self.found:
            raise InputError(*dict.fromkeys(self.found))
