"""Where prefixes keep their shared libraries."""

from collections.abc import Iterable
from pathlib import Path


def library_folders(prefixes: Iterable[str]) -> list[Path]:
    folders: list[Path] = []
    for prefix in map(Path, prefixes):
        listed = prefix / "share/nixgen/library-path"
        folders += map(Path, listed.read_text().split()) if listed.exists() else [prefix / "lib"]
    return list(dict.fromkeys(folders))
