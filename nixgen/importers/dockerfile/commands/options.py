"""Splits a command's arguments into options and operands."""

from attrs import frozen


@frozen
class Arguments:
    options: list[tuple[str, str]]
    operands: list[str]

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.options if name in names]

    def last(self, *names: str) -> str | None:
        return next(reversed(self.values(*names)), None)

    def has(self, *names: str) -> bool:
        return bool(self.values(*names))


def split(words: list[str], with_value: str = "") -> Arguments:
    """Splits `words`, accepting unknown options.

    `with_value` lists the options that take a value.
    """
    takes_value, pending = with_value.split(), list(reversed(words))
    found = Arguments([], [])
    while pending:
        word = pending.pop()
        if word == "-" or not word.startswith("-"):
            found.operands.append(word)
            continue
        name, _, value = word.partition("=") if word.startswith("--") else (word[:2], "", word[2:])
        if name in takes_value and not value and pending:
            value = pending.pop()
        elif name not in takes_value and value and not word.startswith("--"):
            pending.append(f"-{value}")
            value = ""
        found.options.append((name, value))
    return found
