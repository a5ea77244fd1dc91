"""Evaluates the conditions of `test`, where the Dockerfile's text is enough to do so."""

import fnmatch
import operator

from nixgen.importers.dockerfile.words import UNKNOWN

_FOR_NUMBERS = {
    f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}


def evaluate(words: list[str]) -> bool | None:
    """Returns None if the result depends on the image's files or on a program's output."""
    if any(UNKNOWN in word for word in words):
        return None
    for joints, decisive in ((("||", "-o"), True), (("&&", "-a"), False)):
        if at := next((n for n, word in enumerate(words) if word in joints), None):
            sides = (evaluate(words[:at]), evaluate(words[at + 1 :]))
            return decisive if decisive in sides else None if None in sides else not decisive
    match words:
        case [left, "=" | "==" | "!=" as sign, right]:
            return fnmatch.fnmatchcase(left, right) == (sign != "!=")
        case [left, sign, right] if sign in _FOR_NUMBERS and left.isdecimal() and right.isdecimal():
            return bool(_FOR_NUMBERS[sign](int(left), int(right)))
        case ["!", *rest]:
            result = evaluate(rest)
            return None if result is None else not result
        case ["-z", word]:
            return not word
        case ["-n", word] | [word]:
            return bool(word)
    return None
