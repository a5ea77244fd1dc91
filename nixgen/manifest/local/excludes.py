"""Finds patterns in `exclude` that fail to match the file they were evidently meant for."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from nixgen.errors import Problem
from nixgen.manifest.local.patterns import Pattern, as_line, parse
from nixgen.manifest.local.selection import Selection


def mistaken_excludes(selection: Selection) -> Iterator[Problem]:
    named = selection.named
    if not named.exclude:
        return
    included = [
        name.removeprefix(named.prefix) for name in (*selection.files, *selection.untracked)
    ]
    excluded = [name.removeprefix(named.prefix) for name in selection.excluded]
    for index, written in enumerate(named.exclude):
        keys = (*named.keys, "exclude", index)
        pattern = parse(as_line(written))
        if pattern and pattern.is_negated:
            # As in git, `!` cannot re-include a file whose folder is excluded.
            path = as_line(written).removeprefix("!").strip("/")
            folders = [name for name in excluded if name[-1] == "/" and path.startswith(name)]
            if folders and any((selection.root / named.path).glob(_as_glob(path))):
                cause = (
                    f"{written!r} cannot bring anything back, as all of {folders[0]} is left out"
                )
                yield Problem(keys, cause, f'Leave out "{folders[0]}*" instead of that folder.')
        elif not (pattern and _first_match(pattern, excluded)):
            for meaning in _likely_meanings(written, selection):
                other = parse(meaning)
                if other and (meant := _first_match(other, included)):
                    if not (pattern and _first_match(pattern, [meant])):
                        cause = f"{written!r} does not match {named.prefix}{meant}"
                        yield Problem(keys, cause, f"Write {meaning!r}, or remove it.")
                    break


def _as_glob(path: str) -> str:
    return re.sub(r"\*+", "*", path)


def _likely_meanings(written: str, selection: Selection) -> list[str]:
    """Returns what the author may have meant, if thinking of a shell, Windows or another base."""
    named = selection.named
    plain = written.strip().replace("\\", "/").removeprefix("./")
    prefixes = [f"{selection.root / named.path}/", named.prefix, f"/{named.prefix}"]
    prefixes += [f"{named.keys[2]}/"] if named.keys[0] == "image" else []
    meanings = [
        plain,
        *(f"/{plain.removeprefix(t)}" for t in prefixes if t and plain.startswith(t)),
    ]
    if braces := re.fullmatch(r"(.*)\{(.*,.*)\}(.*)", plain):
        meanings += [braces[1] + choice + braces[3] for choice in braces[2].split(",")]
    # `a.txt/` may mean the file, as it has an extension. `build/` does not mean a script.
    meanings += [meaning[:-1] for meaning in meanings if re.fullmatch(r"[^*]*\w\.\w+/", meaning)]
    return [meaning for meaning in dict.fromkeys(meanings) if meaning != as_line(written)]


def _first_match(pattern: Pattern, names: list[str]) -> str | None:
    """Returns the first of `names` or their parent folders that matches. Folders end in a slash."""
    folders = {name.rpartition("/")[0] for name in names}
    folders |= {str(parent) for folder in folders for parent in PurePosixPath(folder).parents}
    candidates = [*(f"{folder}/" for folder in sorted(folders - {"", "."})), *names]
    return next((n for n in candidates if pattern.matches(n.rstrip("/"), n[-1] == "/")), None)
