"""The name of a source tree, and the keys that say where it comes from."""

import posixpath
import re
import shlex
from typing import Any

from nixgen.importers.dockerfile.stage import Item


def name_in(address: str) -> str:
    """The project's name, in lower case, from the address of its repository or of an archive."""
    if hosted := re.search(r"/([^/]+?)(/-)?/archive/", address):
        return hosted[1].lower()
    file = posixpath.basename(address.partition("?")[0].removesuffix("/download").rstrip("/"))
    return re.sub(r"(\.git|[-_](v?\d+[._]\d|latest).*|\.tar.*|\.tgz|\.zip)$", "", file).lower()


def name_of(item: Item) -> str:
    return name_in(item.origin.get("git") or item.origin.get("url") or item.place)


def source_table(item: Item, upstream: str | None = None) -> dict[str, Any]:
    table = dict(item.origin)
    repository = table.get("git", "").removesuffix(".git").lower()
    if upstream and repository == upstream.lower() and "rev" in table:
        del table["git"]
    for step in item.arrivals:
        step.leave(f"the build of {item.place} does not see this. Use `pre-build`.")
    if item.edits:
        lines = (_edit_line(item, edit.folder, edit.words) for edit in item.edits)
        table["pre-build"] = "".join(lines)
    return table


def _edit_line(item: Item, folder: str, words: list[str]) -> str:
    """An edit's last word is its file."""
    file = item.inside(posixpath.normpath(posixpath.join(folder, words[-1])))
    return f"{shlex.join([*words[:-1], file or words[-1]])}\n"
