"""Translates globs for overlays/stale.nix, since Nix has only regular expressions."""

import re
from collections.abc import Iterable

_PART = re.compile(r"\[(!?)(\]?[^\]]*)\]|.", re.DOTALL)
_WILDCARDS = {"*": ".*", "?": "."}


def globs_for_nix(globs: Iterable[str]) -> list[list[str | None]]:
    """An expression for each folder's name, or None for `**`. A flake sees nothing above it."""
    split = (glob.split("/") for glob in globs)
    return [
        [None if name == "**" else _PART.sub(_translated, name) for name in names if name != "."]
        for names in split
        if names[0] not in ("", "..")
    ]


def _translated(part: re.Match[str]) -> str:
    if part[2]:
        return f"[{'^' * len(part[1])}{part[2]}]"
    return _WILDCARDS.get(part[0]) or re.sub(r"[.\[\\()+{|^$]", r"\\\g<0>", part[0])
