"""The pylock.toml files (PEP 751) that uv writes, and reads its preferences from.

`packaging.pylock` is too strict for this. It rejects a whole file for one sdist with an old-style
name such as `a-1.0-1.tar.gz`, which uv accepts, and it rejects preferences that list no files.
"""

import tomllib
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import unquote, urlsplit

import tomlkit
from attrs import frozen

from nixgen.lock.model import PythonPackage


@frozen(kw_only=True)
class File:
    """Has a `url`, or a `path` on this machine."""

    url: str | None
    path: str | None
    sha256: str | None
    size: int | None
    subdirectory: str | None
    has_upload_time: bool = False

    @property
    def name(self) -> str:
        return unquote(urlsplit(self.url or self.path or "").path.rpartition("/")[2])

    @property
    def is_wheel(self) -> bool:
        return self.name.endswith(".whl")


@frozen(kw_only=True)
class GitCommit:
    url: str
    commit: str
    rev: str | None
    subdirectory: str | None


@frozen(kw_only=True)
class Pin:
    """One package as uv resolved it, with every file that it could be installed from."""

    name: str
    version: str | None
    wheels: tuple[File, ...]
    sdist: File | None
    archive: File | None
    """The wheel or source archive that a requirement names by its URL or path."""
    git: GitCommit | None
    pypi_index: str | None = None
    """The URL of PyPI or of its mirror, if the package comes from there."""

    @property
    def files(self) -> list[File]:
        return [*self.wheels, *filter(None, [self.sdist, self.archive])]

    @property
    def is_from_an_index(self) -> bool:
        return bool(self.wheels or self.sdist)

    @property
    def is_dated(self) -> bool:
        return any(file.has_upload_time for file in self.files)

    @property
    def has_wheel(self) -> bool:
        return any(file.is_wheel for file in self.files)


def read_pins(text: str, rewrite_url: Callable[[str], str]) -> list[Pin]:
    def file(table: dict[str, Any]) -> File:
        return File(
            url=rewrite_url(table["url"]) if "url" in table else None,
            path=table.get("path"),
            sha256=table.get("hashes", {}).get("sha256"),
            size=table.get("size"),
            has_upload_time="upload-time" in table,
            subdirectory=table.get("subdirectory"),
        )

    def commit(table: dict[str, Any]) -> GitCommit:
        return GitCommit(
            url=rewrite_url(table["url"]),
            commit=table["commit-id"],
            rev=table.get("requested-revision"),
            subdirectory=table.get("subdirectory"),
        )

    return [
        Pin(
            name=table["name"],
            version=table.get("version"),
            wheels=tuple(map(file, table.get("wheels", ()))),
            sdist=file(table["sdist"]) if "sdist" in table else None,
            archive=file(table["archive"]) if "archive" in table else None,
            git=commit(table["vcs"]) if "vcs" in table else None,
        )
        for table in tomllib.loads(text).get("packages", ())
    ]


def as_preferences(packages: Iterable[PythonPackage]) -> str:
    """uv prefers the versions and commits that its output file already has."""

    def entry(package: PythonPackage) -> dict[str, Any]:
        table: dict[str, Any] = {"name": package.name, "version": package.version}
        if (source := package.source) and source.commit and "${" not in source.url:
            rev = {"requested-revision": source.rev} if source.rev else {}
            table["vcs"] = {"type": "git", "url": source.url, "commit-id": source.commit, **rev}
        return table

    entries = [entry(package) for package in packages]
    return tomlkit.dumps({"lock-version": "1.0", "created-by": "uv", "packages": entries})
