"""What `nixgen lock` records about local files for Nix, which cannot ask git.

No digest depends on it.
"""

import json
from pathlib import Path
from typing import TypedDict

from nixgen.manifest.variants import DEFAULT_VARIANT

STATE_FILE = "nix/state.json"


class Source(TypedDict):
    path: str
    exclude: list[str]


class WorkingCopy(TypedDict):
    """A file that differs from a fresh clone's copy, with its NAR hash in this checkout."""

    name: str
    setting: str
    sha256: str


class OuterIgnore(TypedDict):
    """A .gitignore above the project. Recorded so that it still applies to a copy without it."""

    prefix: str
    """The project's path relative to that file's folder."""
    lines: list[str]


class Declaration(TypedDict):
    """The requirements that an extension's build backend reported, and its files at that time."""

    requires: list[str] | None
    """None if the backend was only asked for the version."""
    files: dict[str, str]
    tag: str | None
    """The nearest git tag or, for a patched library, the version before its patches."""


class Record(TypedDict, total=False):
    compiled: list[Source]
    readByOverlays: list[str]
    declarations: dict[str, Declaration]
    repositories: list[str]
    unusedSubmodules: list[str]
    """Submodules in a .gitmodules that contain no selected file."""
    outerIgnores: list[OuterIgnore]
    converted: list[WorkingCopy]
    executable: WorkingCopy
    """A generated file's hash if it were executable, to detect file systems where all files are."""
    withCrlf: list[str]
    """If git converts line endings: the only files that have CRLF in a fresh clone."""
    exported: list[str]
    """The files that `git archive` would drop or rewrite."""
    attributeFiles: list[str]
    """The hashes of the .gitattributes files that `exported` comes from."""
    kept: list[str]
    """Only in nixgen's copy of a project: files that are selected although a .gitignore matches."""


def read_record(root: Path, variant: str = DEFAULT_VARIANT) -> Record:
    try:
        state = json.loads((root / STATE_FILE).read_bytes())
        own = state if variant == DEFAULT_VARIANT else state["variants"][variant]
        return Record(**own["local"])  # type: ignore[typeddict-item]
    except (OSError, ValueError, KeyError, TypeError):
        return Record()
