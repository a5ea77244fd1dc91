"""One package of a pylock.toml (PEP 751), with its files or its commit."""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from attrs import frozen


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


def pin_of(
    table: Mapping[str, Any],
    rewrite_url: Callable[[str], str],
    rewrite_path: Callable[[str], str] = str,
) -> Pin:
    def file(table: dict[str, Any]) -> File:
        return File(
            url=rewrite_url(table["url"]) if "url" in table else None,
            path=rewrite_path(table["path"]) if "path" in table else None,
            sha256=table.get("hashes", {}).get("sha256"),
            size=table.get("size"),
            has_upload_time="upload-time" in table,
            subdirectory=table.get("subdirectory"),
        )

    def commit(table: dict[str, Any]) -> GitCommit:
        return GitCommit(
            url=rewrite_url(table.get("url") or table["path"]),
            commit=table["commit-id"],
            rev=table.get("requested-revision"),
            subdirectory=table.get("subdirectory"),
        )

    return Pin(
        name=table["name"],
        version=table.get("version"),
        wheels=tuple(map(file, table.get("wheels", ()))),
        sdist=file(table["sdist"]) if "sdist" in table else None,
        archive=file(table["archive"]) if "archive" in table else None,
        git=commit(table["vcs"]) if "vcs" in table else None,
    )
