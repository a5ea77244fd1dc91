"""Updates a vendor folder, replacing only files that nixgen wrote and nobody has changed."""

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

# Nix names these files by their hashes, so the index need not record them.
_BINARY_CACHE_FILE = re.compile(r"store/(nix-cache-info|\w{32}\.narinfo|nar/\w{52}\.nar)")
# Building or running the copy leaves these behind. No build reads them, so they can stay.
_LEFTOVER = re.compile(r"project/(result(-[^/]*)?|(.*/)?__pycache__/.*)")


def replaceable_files(folder: Path) -> list[str]:
    """Returns the files that an update replaces.

    Raises if the folder has files that nixgen did not write, or that were changed since.
    """
    place = Line(str(folder))
    index = _read_index(folder)
    if index is None:
        if any(folder.glob("[!.]*")):
            raise refusal(place, "this folder holds other files", "Name a new or empty one.")
        return []
    recorded = index.get("files", {})
    found = [name for name in _files_in(folder) if not _LEFTOVER.fullmatch(name)]
    for name in found:
        if not _BINARY_CACHE_FILE.fullmatch(name) and _hash(folder / name) not in recorded.get(
            name, ()
        ):
            raise refusal(
                place,
                f"nixgen would have to replace {name}, and has no record of writing it as it is",
                "Move or remove it, or name a new folder.",
            )
    return found


def move_into_place(draft: Path, folder: Path, index: dict[str, Any]) -> None:
    """Moves the files in `draft` into `folder`.

    Until the end, the index lists both old and new hashes, so that an interrupted run can be
    repeated.
    """

    def write_index(files: dict[str, list[str]]) -> None:
        text = json.dumps(index | {"files": files}, indent=2, sort_keys=True)
        replace_files({folder / INDEX: f"{text}\n".encode()})

    old, new = replaceable_files(folder), _files_in(draft)
    hashes = {n: [_hash(draft / n)] for n in new if not _BINARY_CACHE_FILE.fullmatch(n)}
    earlier = (_read_index(folder) or {}).get("files", {})
    write_index({n: [*hashes.get(n, ()), *earlier.get(n, ())] for n in {*hashes, *earlier}})
    for name in set(old).difference(new):
        (folder / name).unlink()
        for parent in (folder / name).parents:
            if parent == folder or any(parent.iterdir()):
                break
            parent.rmdir()
    # Create empty folders too, or Nix would try to create them in a cache that may be read-only.
    for entry in entries_below(draft):
        if entry.is_dir(follow_symlinks=False):
            (folder / os.path.relpath(entry.path, draft)).mkdir(exist_ok=True)
    for name in new:
        (draft / name).replace(folder / name)
    write_index(hashes)


def _read_index(folder: Path) -> dict[str, Any] | None:
    """Returns None if the index is missing, or is another tool's vendor.json (Go's, Composer's)."""
    try:
        index = json.loads((folder / INDEX).read_bytes())
        is_ours = isinstance(index["version"], int) and index["paths"][0].startswith("/nix/store/")
        return dict(index) if is_ours and isinstance(index.get("files", {}), dict) else None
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
