"""Converts Python values to Nix source. Strings are escaped, so they never become code."""

import re
import textwrap
from collections.abc import Mapping, Sequence

from attrs import frozen

_KEYWORDS = {"assert", "else", "if", "in", "inherit", "let", "or", "rec", "then", "with"}
_ESCAPES = str.maketrans(
    {"\\": "\\\\", '"': '\\"', "$": "\\$", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
)
_WIDTH = 80
# Text that an indented string ('' ... '') keeps exactly: several printable lines, the first of
# which is not indented.
_PLAIN_LINES = re.compile(r"[!-~][ -~]*\n( *[!-~][ -~]*\n)+")
_AMBIGUOUS = re.compile(r"''|['$]\$\{")


@frozen
class Code:
    """Nix source written by nixgen itself, which is emitted without escaping."""

    source: str


@frozen
class Text:
    """A Nix string whose `Code` parts are interpolated, such as store paths."""

    parts: tuple[str | Code, ...]


def attribute(name: str) -> str:
    """Returns `name` as an attribute name, quoted if necessary."""
    plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_'-]*", name) and name not in _KEYWORDS
    return name if plain else to_nix(name)


def to_nix(value: object, depth: int = 0) -> str:
    """Returns Nix source for `value`. `depth` is the indentation level of its first line."""
    match value:
        case Code():
            return value.source
        case Text():
            parts = (
                f"${{{part.source}}}" if isinstance(part, Code) else part.translate(_ESCAPES)
                for part in value.parts
            )
            return f'"{"".join(parts)}"'
        case str() if _PLAIN_LINES.fullmatch(value) and not _AMBIGUOUS.search(value):
            lines = textwrap.indent(value.replace("${", "''${"), "  " * (depth + 1))
            return f"''\n{lines}{'  ' * depth}''"
        case str():
            return to_nix(Text((value,)))
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case int() | float():
            return str(value)
        case Mapping():
            items = [f"{attribute(key)} = {to_nix(v, depth + 1)};" for key, v in value.items()]
            return _block("{", items, "}", depth)
        case Sequence():
            return _block("[", [_list_item(item, depth + 1) for item in value], "]", depth)
    raise TypeError(f"Nix has no value like {value!r}")


def _list_item(value: object, depth: int) -> str:
    source = to_nix(value, depth)
    return f"({source})" if isinstance(value, Code) and " " in source else source


def _block(opening: str, items: list[str], closing: str, depth: int) -> str:
    line = " ".join([opening, *items, closing])
    if len(line) + 2 * depth <= _WIDTH and "\n" not in line:
        return line
    indent = "\n" + "  " * depth
    return opening + "".join(f"{indent}  {item}" for item in items) + indent + closing
