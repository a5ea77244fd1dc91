"""A joined Python prefix that has conda packages, which expect to know where they are."""

import json
import re
from pathlib import Path
from typing import Any

from ..lib.step import run_step
from ..lib.trees import entries_below
from .conda_contents import FOLDER, Contents
from .place import IMAGE_PREFIX
from .python_env import main as join_python

# conda leaves room for a long prefix in a binary file, as NULs after each string that has it.
_PADDED_STRING = re.compile(re.escape(bytes(IMAGE_PREFIX)) + rb"[^\0]*\0+")


def main(out: Path, conda: list[str], libraries: list[str], **arguments: Any) -> None:
    """`conda` has those of the packages that come from conda-forge."""
    packages = list(map(Path, conda))
    # Real folders, as a library reaches those of other packages through $ORIGIN/..
    for package in packages:
        for entry in entries_below(package):
            folder = Path(entry.path).relative_to(package)
            if entry.is_dir(follow_symlinks=False) and _may_be_made_first(folder):
                (out / folder).mkdir(parents=True, exist_ok=True)
    libraries = [str(out) if Path(prefix) == IMAGE_PREFIX else prefix for prefix in libraries]
    join_python(out, libraries=libraries, **arguments)

    for package in packages:
        for listing in (package / FOLDER).iterdir():
            contents: Contents = json.loads(listing.read_bytes())
            for name in contents["naming_prefix"]:
                _relocate(out / name, out)


def _may_be_made_first(folder: Path) -> bool:
    """`join_python` makes these two itself."""
    return not any(map(folder.is_relative_to, ("bin", "share/nixgen")))


def _relocate(place: Path, out: Path) -> None:
    """Replaces the link by a copy that names `out`."""
    if not place.parent.resolve().is_relative_to(out):
        return

    def moved(text: bytes) -> bytes:
        return text.replace(bytes(IMAGE_PREFIX), bytes(out))

    def moved_in_place(padded: re.Match[bytes]) -> bytes:
        text, room = moved(padded[0].rstrip(b"\0")), len(padded[0])
        return text.ljust(room, b"\0") if len(text) < room else padded[0]

    content, mode = place.read_bytes(), place.stat().st_mode
    is_binary = b"\0" in content
    place.unlink()
    place.write_bytes(_PADDED_STRING.sub(moved_in_place, content) if is_binary else moved(content))
    place.chmod(mode)


if __name__ == "__main__":
    run_step(main)
