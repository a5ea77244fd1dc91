"""Where each table, key and item is in the text of a valid TOML file.

No TOML library gives positions. tomlkit edits without them, but it puts a new key below the next
table's comment, and a new table's header above keys that belong to another.
"""

import re
import tomllib
from collections.abc import Iterator
from enum import Enum, auto

from attrs import Factory, define

from nixgen.errors import Keys

_STRING = "|".join(
    [r'"""(?:\\.|[^\\])*?"{3,5}', r"'''.*?'{3,5}", r'"(?:\\.|[^"\\])*"', r"'[^']*'"],
)
_BETWEEN = re.compile(r"(?:[\s,\ufeff]|#[^\r\n]*)*")
_KEY = re.compile(rf"""(?:{_STRING}|[^]="'])+""")
_SCALAR = re.compile(rf"{_STRING}|[^],}}#\r\n]*[^],}}#\s]", re.DOTALL)


class Kind(Enum):
    SECTION = auto()
    """A header with the keys below it, or the keys before the first header."""
    INLINE_TABLE = auto()
    ARRAY = auto()
    SCALAR = auto()


@define
class Span:
    kind: Kind
    keys: Keys
    start: int
    """Of its header or key, if it has one."""
    end: int
    """Just after its last value or bracket."""
    children: list["Span"] = Factory(list)

    def walk(self) -> Iterator["Span"]:
        yield self
        for child in self.children:
            yield from child.walk()


def sections_of(text: str) -> list[Span]:
    sections, position = [Span(Kind.SECTION, (), 0, 0)], 0
    while (position := _next(text, position)) < len(text):
        if text[position] == "[":
            brackets = 1 + text.startswith("[[", position)
            keys, end = _key(text, position + brackets)
            sections.append(Span(Kind.SECTION, keys, position, end + brackets))
        else:
            sections[-1].children.append(entry := _entry(text, position, sections[-1].keys))
            sections[-1].end = entry.end
        position = sections[-1].end
    return sections


def _entry(text: str, start: int, table: Keys) -> Span:
    keys, equals_sign = _key(text, start)
    value = _value(text, _next(text, equals_sign + 1), (*table, *keys))
    value.start = start
    return value


def _value(text: str, start: int, keys: Keys) -> Span:
    if text[start] not in "[{":
        return Span(Kind.SCALAR, keys, start, _end_of(_SCALAR, text, start))
    is_array = text[start] == "["
    children: list[Span] = []
    position = start + 1
    while text[position := _next(text, position)] not in "]}":
        item = (*keys, len(children))
        children.append(_value(text, position, item) if is_array else _entry(text, position, keys))
        position = children[-1].end
    return Span(Kind.ARRAY if is_array else Kind.INLINE_TABLE, keys, start, position + 1, children)


def _key(text: str, start: int) -> tuple[Keys, int]:
    end = _end_of(_KEY, text, start)
    nested = tomllib.loads(f"{text[start:end]} = 0")
    keys: Keys = ()
    while nested:
        ((key, nested),) = nested.items()
        keys += (key,)
    return keys, end


def _next(text: str, position: int) -> int:
    """Passes over spaces, commas and comments."""
    return _end_of(_BETWEEN, text, position)


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    assert found is not None
    return found.end()
