"""The pylock.toml files (PEP 751) that uv writes, and reads its preferences from.

`packaging.pylock` is too strict for this. It rejects a whole file for one sdist with an old-style
name such as `a-1.0-1.tar.gz`, which uv accepts, and it rejects preferences that list no files.
"""

import tomllib
from collections.abc import Callable, Iterable
from typing import Any

import tomlkit

from nixgen.lock.model import PythonPackage
from nixgen.manifest.python.pins import Pin, pin_of


def read_pins(text: str, rewrite_url: Callable[[str], str]) -> list[Pin]:
    return [pin_of(table, rewrite_url) for table in tomllib.loads(text).get("packages", ())]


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
