"""A joined Python prefix that has conda packages, which expect to know where they are."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from ..lib.bytecode import compile_bytecode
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

    listings = (listing for package in packages for listing in (package / FOLDER).iterdir())
    contents: list[Contents] = [json.loads(listing.read_bytes()) for listing in listings]
    places = sorted({out / name for one in contents for name in one["naming_prefix"]})
    # A folder that is still a link leads into a package's own store path.
    places = [place for place in places if place.parent.resolve() == place.parent]
    for place in places:
        _relocate(place, out)
    _renew_bytecode([place for place in places if place.suffix == ".py"], out)


def _may_be_made_first(folder: Path) -> bool:
    """`join_python` makes these two itself."""
    return not any(map(folder.is_relative_to, ("bin", "share/nixgen")))


def _relocate(place: Path, out: Path) -> None:
    """Replaces the link by a copy that names `out`."""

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


def _renew_bytecode(sources: list[Path], out: Path) -> None:
    """Python would otherwise do so in the store, wherever the user can write there."""
    scratch = Path("relocated").absolute()
    for source in (source for source in sources if (source.parent / "__pycache__").is_dir()):
        copy = scratch / source.relative_to(out)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
    compile_bytecode(out / "bin/python3", scratch, out)
    for compiled in scratch.rglob("*.pyc"):
        place = out / compiled.relative_to(scratch)
        place.unlink(missing_ok=True)
        shutil.copyfile(compiled, place)


if __name__ == "__main__":
    run_step(main)
