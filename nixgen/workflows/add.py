"""Adds packages to the manifest, and locks."""

import re
from collections.abc import Sequence
from pathlib import Path

from nixgen.errors import Line, Problems
from nixgen.host import console
from nixgen.manifest.editing.package_lists import ListEditor, PackageList
from nixgen.values.checks import InvalidValueError
from nixgen.workflows.edit import edit_and_lock

_COMMAND = Line("nixgen add")


def add_packages(
    folder: Path, entries: Sequence[str], kind: PackageList, variant: str | None, *, offline: bool
) -> list[str]:
    """Returns what changed."""

    def edit(editor: ListEditor) -> list[str]:
        done, problems = [], Problems()
        for entry in entries:
            try:
                done += editor.add(_with_relative_path(entry.strip(), folder))
            except InvalidValueError as error:
                problems.add(_COMMAND, error.cause, error.way_out)
        problems.raise_any()
        return done

    project, changes = edit_and_lock(folder, kind, variant, edit, command=_COMMAND, offline=offline)
    python = project.manifest.python
    if kind is PackageList.PYTHON and python and python.project:
        console.say(
            "This is only in the image. To change pyproject.toml and uv.lock, use `uv add`."
        )
    return changes


def _with_relative_path(entry: str, folder: Path) -> str:
    """The manifest must work wherever the project is."""
    roots = (re.escape(f"{root}/") for root in (folder.absolute(), folder.resolve()))
    return re.sub(rf"(^|@\s*)(?:file://)?(?:{'|'.join(roots)})", r"\1./", entry)
