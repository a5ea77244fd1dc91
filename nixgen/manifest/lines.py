"""Finds the line number of a key in a TOML file.

tomlkit keeps no positions, but it preserves the layout. So the value is replaced with a marker,
which is then looked for in the output.
"""

import json
import re
from typing import Any

import tomlkit
from tomlkit.container import OutOfOrderTableProxy
from tomlkit.items import AoT, Table

from nixgen.errors import Keys

_MARK = "nixgen-looks-for-this-line"


def line_of(text: str, keys: Keys) -> int:
    """Returns the line of `keys`, or of the longest prefix of them that the text has."""
    document = tomlkit.parse(text)
    trail: list[tuple[Any, str | int]] = []
    node: Any = document
    for key in keys:
        if not _has(node, key):
            break
        trail.append((node, key))
        node = node[key]
    if not trail:
        return 1

    # A table with no header of its own starts where its first key does.
    while isinstance(node, AoT | OutOfOrderTableProxy) or _has_no_header(node):
        first = 0 if isinstance(node, AoT) else next(iter(node))
        trail.append((node, first))
        node = node[first]
    if isinstance(node, Table):
        node.comment(_MARK)
    else:
        parent, key = trail[-1]
        parent[key] = _MARK
    return document.as_string().partition(_MARK)[0].count("\n") + 1


def plain_line_of(text: str, keys: Keys) -> int | None:
    """Without parsing, for a key that starts a line below its table's header. Else None."""
    if len(keys) < 2 or not all(isinstance(key, str) for key in keys):
        return None
    header, key = re.escape(f"[{dotted(keys[:-1])}]"), re.escape(dotted(keys[-1:]))
    found = re.search(rf"^{header}.*\n(?:(?!\s*\[[\w\[]).*\n)*?{key} *=", text, re.MULTILINE)
    return text.count("\n", 0, found.end()) + 1 if found else None


def dotted(keys: Keys) -> str:
    """Formats `keys` as a dotted TOML key. List indexes are dropped: the line number shows them."""
    names = (key for key in keys if isinstance(key, str))
    return ".".join(
        name if re.fullmatch(r"[\w-]+", name) else json.dumps(name, ensure_ascii=False)
        for name in names
    )


def _has(node: Any, key: str | int) -> bool:
    if isinstance(key, int):
        return isinstance(node, list) and key < len(node)
    return isinstance(node, dict) and key in node


def _has_no_header(node: Any) -> bool:
    return isinstance(node, Table) and node.is_super_table()
