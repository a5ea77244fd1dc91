"""Summarizes an image as hashes, and reads and writes that summary as nixgen.sum."""

import hashlib
import json
from pathlib import Path

import attrs
import tomlkit
from attrs import frozen

from nixgen.host.files import replace_files
from nixgen.lock.changes import pins_of
from nixgen.lock.stored import MOST_MEGABYTES, StoredFile
from nixgen.manifest.text import read_text
from nixgen.oci.contents import Contents

FILE_NAME = "nixgen.sum"
FORMAT_VERSION = 1

_HEADER = "# Written by `nixgen verify --record`. Commit this file, and do not edit it.\n"
_STORED = StoredFile("it", FORMAT_VERSION, "nixgen verify --record")


@frozen(kw_only=True)
class Summary:
    version: int
    digest: str
    pins: dict[str, str]
    packages: dict[str, str]
    """A hash for each store path, and one for the rest of the system."""
    files: dict[str, str]
    """A hash for each `[image.files]` entry, and one for the image's copy of manifest and lock."""
    config: dict[str, str]


def summarize(contents: Contents) -> Summary:
    hashes = {
        name: _sha256(sorted((inside, *file.facts) for inside, file in files.items()))
        # Sort by name, not by hash, so that a rebuilt package changes one line in place.
        for name, files in sorted(contents.packages.items(), key=lambda item: label(item[0]))
    }
    config = contents.image.config.get("config") or {}
    return Summary(
        version=FORMAT_VERSION,
        digest=contents.image.digest,
        pins=dict(sorted(pins_of(contents.lock).items())) if contents.lock else {},
        packages={name: sha256 for name, sha256 in hashes.items() if not name.startswith("/")},
        files={name: sha256 for name, sha256 in hashes.items() if name.startswith("/")},
        config={key: _sha256(value) for key, value in sorted(config.items())},
    )


def label(package: str) -> str:
    """Returns the name of a store path without its hash."""
    return package[33:] if package[32:33] == "-" and "/" not in package else package


def write_summary(root: Path, summary: Summary) -> None:
    text = _HEADER + tomlkit.dumps(attrs.asdict(summary))
    replace_files({root / FILE_NAME: text.encode()})


def read_summary(root: Path) -> Summary | None:
    if not (root / FILE_NAME).exists():
        return None
    text = read_text(root, FILE_NAME, MOST_MEGABYTES)
    return _STORED.parse(text, FILE_NAME, Summary)


def _sha256(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
