"""Replaces a vendor folder's files: only those that nixgen wrote, and nobody has changed."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

from nixgen.errors import Line, refusal
from nixgen.host.files import replace_files
from nixgen.overlays.steps.lib.trees import entries_below, link_text

INDEX = "vendor.json"
PARTS = ("store", "project", "README")

# Nix names these by their hashes.
_OF_A_BINARY_CACHE = re.compile(r"store/(nix-cache-info|\w{32}\.narinfo|nar/\w{52}\.nar)")
# Building or running the copy leaves these. No build reads them, so they can stay.
_LEFT_BY_USE = re.compile(r"project/(result(-[^/]*)?|(.*/)?__pycache__/.*)")


def replaceable(folder: Path) -> list[str]:
    """The files that a new copy replaces. Raises if that would lose, or take in, anyone else's."""
    place = Line(str(folder))
    index = _index_in(folder)
    if index is None:
        if any(folder.glob("[!.]*")):
            raise refusal(place, "this folder holds other files", "Name a new or empty one.")
        return []
    written = index.get("files", {})
    found = [name for name in _files_in(folder) if not _LEFT_BY_USE.fullmatch(name)]
    for name in found:
        if not _OF_A_BINARY_CACHE.fullmatch(name) and _hash(folder / name) not in written.get(
            name, ()
        ):
            raise refusal(
                place,
                f"nixgen would have to replace {name}, and has no record of writing it as it is",
                "Move or remove it, or name a new folder.",
            )
    return found


def move_into_place(draft: Path, folder: Path, index: dict[str, Any]) -> None:
    """Until the end the index knows both old and new files, so that a stopped run can be redone."""

    def write_index(files: dict[str, list[str]]) -> None:
        text = json.dumps(index | {"files": files}, indent=2, sort_keys=True)
        replace_files({folder / INDEX: f"{text}\n".encode()})

    old, new = replaceable(folder), _files_in(draft)
    hashes = {n: [_hash(draft / n)] for n in new if not _OF_A_BINARY_CACHE.fullmatch(n)}
    earlier = (_index_in(folder) or {}).get("files", {})
    write_index({n: [*hashes.get(n, ()), *earlier.get(n, ())] for n in {*hashes, *earlier}})
    for name in set(old).difference(new):
        (folder / name).unlink()
        for parent in (folder / name).parents:
            if parent == folder or any(parent.iterdir()):
                break
            parent.rmdir()
    # Also the empty ones, which Nix would otherwise try to make in a folder that it only reads.
    for entry in entries_below(draft):
        if entry.is_dir(follow_symlinks=False):
            (folder / os.path.relpath(entry.path, draft)).mkdir(exist_ok=True)
    for name in new:
        (draft / name).replace(folder / name)
    write_index(hashes)


def _index_in(folder: Path) -> dict[str, Any] | None:
    """None also for another program's file of that name, such as Go's or Composer's."""
    try:
        index = json.loads((folder / INDEX).read_bytes())
        is_nixgens = isinstance(index["version"], int) and index["paths"][0].startswith(
            "/nix/store/"
        )
        return dict(index) if is_nixgens and isinstance(index.get("files", {}), dict) else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def _files_in(folder: Path) -> list[str]:
    found = []
    for part in PARTS:
        if (folder / part).is_dir() and not (folder / part).is_symlink():
            below = (e for e in entries_below(folder / part) if not e.is_dir(follow_symlinks=False))
            found += [os.path.relpath(entry.path, folder) for entry in below]
        elif os.path.lexists(folder / part):
            found.append(part)
    return found


def _hash(file: Path) -> str:
    if file.is_symlink():
        return f"link:{link_text(file)}"
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
