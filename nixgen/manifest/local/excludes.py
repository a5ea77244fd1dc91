"""Finds a pattern in `exclude` that misses the file that it is plainly meant for."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from nixgen.errors import Problem
from nixgen.manifest.local.patterns import Pattern, as_line, parse
from nixgen.manifest.local.selection import Selection


def missed_files(selection: Selection) -> Iterator[Problem]:
    named = selection.named
    if not named.exclude:
        return
    taken = [name.removeprefix(named.prefix) for name in (*selection.files, *selection.untracked)]
    excluded = [name.removeprefix(named.prefix) for name in selection.excluded]
    for index, written in enumerate(named.exclude):
        keys = (*named.keys, "exclude", index)
        pattern = parse(as_line(written))
        if pattern and pattern.is_negated:
            # As in git, nothing comes back from a folder that is left out.
            path = as_line(written).removeprefix("!").strip("/")
            folders = [name for name in excluded if name[-1] == "/" and path.startswith(name)]
            if folders and any((selection.root / named.path).glob(_as_glob(path))):
                cause = (
                    f"{written!r} cannot bring anything back, as all of {folders[0]} is left out"
                )
                yield Problem(keys, cause, f'Leave out "{folders[0]}*" instead of that folder.')
        elif not (pattern and _first_match(pattern, excluded)):
            for reading in _other_readings(written, selection):
                other = parse(reading)
                if other and (meant := _first_match(other, taken)):
                    if not (pattern and _first_match(pattern, [meant])):
                        cause = f"{written!r} does not match {named.prefix}{meant}"
                        yield Problem(keys, cause, f"Write {reading!r}, or remove it.")
                    break


def _as_glob(path: str) -> str:
    return re.sub(r"\*+", "*", path)


def _other_readings(written: str, selection: Selection) -> list[str]:
    """How people write a pattern who think of a shell, of Windows, or of another top folder."""
    named = selection.named
    plain = written.strip().replace("\\", "/").removeprefix("./")
    tops = [f"{selection.root / named.path}/", named.prefix, f"/{named.prefix}"]
    tops += [f"{named.keys[2]}/"] if named.keys[0] == "image" else []
    readings = [plain, *(f"/{plain.removeprefix(t)}" for t in tops if t and plain.startswith(t))]
    if braces := re.fullmatch(r"(.*)\{(.*,.*)\}(.*)", plain):
        readings += [braces[1] + choice + braces[3] for choice in braces[2].split(",")]
    # A name with an ending is a file's. A script named build is not what `build/` is meant for.
    readings += [reading[:-1] for reading in readings if re.fullmatch(r"[^*]*\w\.\w+/", reading)]
    return [reading for reading in dict.fromkeys(readings) if reading != as_line(written)]


def _first_match(pattern: Pattern, names: list[str]) -> str | None:
    """A folder's name ends with a slash. A file also counts by a folder that it lies in."""
    folders = {name.rpartition("/")[0] for name in names}
    folders |= {str(parent) for folder in folders for parent in PurePosixPath(folder).parents}
    candidates = [*(f"{folder}/" for folder in sorted(folders - {"", "."})), *names]
    return next((n for n in candidates if pattern.matches(n.rstrip("/"), n[-1] == "/")), None)
