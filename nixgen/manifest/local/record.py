"""What `nixgen lock` saw of the local files that Nix cannot see. No digest depends on it."""

import json
from pathlib import Path
from typing import TypedDict

STATE_FILE = "nix/state.json"


class Source(TypedDict):
    path: str
    exclude: list[str]


class WorkingCopy(TypedDict):
    """A file as a clone would not have it, by the hash of its Nix archive."""

    name: str
    setting: str
    sha256: str


class OuterIgnore(TypedDict):
    """A .gitignore above the project. It also holds for a copy that has lost it, or .git."""

    prefix: str
    """The project's path from that file's folder."""
    lines: list[str]


class Declaration(TypedDict):
    """What an extension's build backend said it requires, and the files that it had then."""

    requires: list[str] | None
    """None where it had to be asked for its version alone."""
    files: dict[str, str]
    tag: str | None


class Record(TypedDict, total=False):
    compiled: list[Source]
    readByOverlays: list[str]
    declarations: dict[str, Declaration]
    repositories: list[str]
    unusedSubmodules: list[str]
    """A .gitmodules names them, but nothing in them counts."""
    outerIgnores: list[OuterIgnore]
    converted: list[WorkingCopy]
    executable: WorkingCopy
    """One of nixgen's own files, as it would be if it were executable."""
    withCrlf: list[str]
    """Where git converts line ends: the only files that a clone has with Windows'."""
    exported: list[str]
    """What `git archive` would drop or rewrite."""
    attributeFiles: list[str]
    """The hashes of the .gitattributes files that `exported` comes from."""
    kept: list[str]
    """Only in nixgen's copy of a project: what counts there although a .gitignore names it."""


def read_record(root: Path) -> Record:
    try:
        return Record(**json.loads((root / STATE_FILE).read_bytes())["local"])  # type: ignore[typeddict-item]
    except (OSError, ValueError, KeyError, TypeError):
        return Record()
