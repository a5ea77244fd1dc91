"""Bounds the work that a small Dockerfile can ask for with loops and variables."""

from attrs import define

DEEPEST = 50
_LONGEST_VALUE = 20_000
_MOST_CHARACTERS = 2_000_000
_MOST_COMMANDS = 10_000
_MOST_COPIES = 2_000


class LimitError(Exception):
    """A limit was exceeded. The code that catches this adds the line."""


@define
class Budget:
    characters: int = 0
    commands: int = 0
    copies: int = 0

    def spend(self, characters: int = 0, commands: int = 0, copies: int = 0) -> None:
        self.characters += characters
        self.commands += commands
        self.copies += copies
        if self.characters > _MOST_CHARACTERS:
            raise LimitError(f"loops and variables make more than {_MOST_CHARACTERS:,} characters")
        if self.commands > _MOST_COMMANDS:
            raise LimitError(f"this makes more than {_MOST_COMMANDS:,} commands")
        if self.copies > _MOST_COPIES:
            raise LimitError(f"this copies more than {_MOST_COPIES:,} files and trees in the image")


def check_value(length: int) -> None:
    if length > _LONGEST_VALUE:
        raise LimitError(f"a variable here has more than {_LONGEST_VALUE:,} characters")
