"""The entries of `[tool.uv.sources]` that apply to the image."""

import posixpath
from collections.abc import Collection
from typing import Any

from attrs import frozen
from packaging.markers import InvalidMarker, Marker
from packaging.utils import canonicalize_name

from nixgen.errors import InputError, Line
from nixgen.manifest.python.interpreter import TargetPython
from nixgen.manifest.python.origins import SOURCES
from nixgen.manifest.python.pyproject import TomlFile, as_list
from nixgen.manifest.python.workspace import Member, sibling_of

_KINDS = ("workspace", "path", "git", "url", "index")


@frozen
class SourceEntry:
    file: TomlFile
    key: str
    table: dict[str, Any]

    @property
    def place(self) -> Line:
        return self.file.line((*SOURCES, self.key))

    @property
    def index(self) -> str | None:
        return str(self.table["index"]) if "index" in self.table else None

    @property
    def path(self) -> str | None:
        """Relative to the manifest's folder."""
        if "path" not in self.table or "git" in self.table:
            return None
        return posixpath.normpath(sibling_of(self.file, str(self.table["path"])))

    @property
    def url(self) -> str | None:
        """As a requirement spells it."""
        table = self.table
        fragment = f"#subdirectory={table['subdirectory']}" if "subdirectory" in table else ""
        if "git" in table:
            rev = table.get("rev") or table.get("tag") or table.get("branch")
            return f"git+{str(table['git']).removeprefix('git+')}{f'@{rev}' * bool(rev)}{fragment}"
        return f"{table['url']}{fragment}" if "url" in table else None


def sources_of(
    member: Member, target: TargetPython, extras: Collection[str], groups: Collection[str] = ()
) -> dict[str, SourceEntry]:
    """By package. A member's own entry replaces that of its workspace."""
    settings = member.workspace_root.table("tool", "uv")
    if settings.get("no-sources") is True:
        return {}
    ignored = {canonicalize_name(str(name)) for name in as_list(settings.get("no-sources-package"))}
    written = {
        canonicalize_name(key): (file, key)
        for file in reversed(member.files)
        for key in file.table(*SOURCES)
    }
    found: dict[str, SourceEntry] = {}
    for name, (file, key) in written.items():
        for table in as_list(file.at(*SOURCES, key)) if name not in ignored else ():
            try:
                if not (isinstance(table, dict) and table.keys() & _KINDS):
                    raise InvalidMarker
                marker = Marker(str(table["marker"])) if "marker" in table else None
            except InvalidMarker:
                way_out = f"Give it one of {', '.join(_KINDS)}, and a valid marker or none."
                cause = "this is not a source that uv takes"
                raise InputError(file.problem((*SOURCES, key), cause, way_out)) from None
            conditions = (("extra", extras), ("group", groups))
            if target.matches(marker, list(extras)) and all(
                canonicalize_name(str(table[kind])) in chosen
                for kind, chosen in conditions
                if kind in table
            ):
                found[name] = SourceEntry(file, key, table)
    return found
