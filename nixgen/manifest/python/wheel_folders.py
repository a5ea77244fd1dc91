"""Folders of wheels in the project, which serve as indexes.

Such an index has the URL `project://FOLDER`. Only a lock needs the folder to exist: git and a
vendor folder have just the wheels that were chosen, which may be none.
"""

import contextlib
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from attrs import frozen
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion

from nixgen.manifest.python.local_requirements import PROJECT_SCHEME, path_in_file_url
from nixgen.values import checks


@frozen
class OfferedWheel:
    name: str
    path: str


def index_url(text: str) -> str:
    """Checks an index's `url`, which is an address or a folder relative to the manifest."""
    folder = written_folder(text)
    return checks.address(text) if folder is None else url_of_folder(folder)


def written_folder(text: str) -> str | None:
    """Returns the path that `text` stands for, or None if it is meant as a server's address."""
    if text.startswith(PROJECT_SCHEME):
        return text.removeprefix(PROJECT_SCHEME)
    if text.lower().startswith("file:"):
        return path_in_file_url(text)
    return None if re.match(r"(?![./])[^/]*[:@]|\$", text) else text


def url_of_folder(folder: str) -> str:
    return PROJECT_SCHEME + checks.relative_path(folder)


def folder_of(url: str) -> str | None:
    return url.removeprefix(PROJECT_SCHEME) if url.startswith(PROJECT_SCHEME) else None


def wheels_in(root: Path, folders: Iterable[str]) -> Iterator[OfferedWheel]:
    """As uv does, this passes over subfolders and over files with other names."""
    for folder in folders:
        for name in sorted(os.listdir(root / folder)) if posixpath.isdir(root / folder) else ():  # noqa: PTH208
            with contextlib.suppress(InvalidWheelFilename, InvalidVersion):
                package = parse_wheel_filename(name)[0]
                yield OfferedWheel(package, posixpath.normpath(f"{folder}/{name}"))
