"""The few parts of a uv.lock that nixgen reads itself. uv reads the rest."""

import posixpath
import re
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from attrs import frozen

from nixgen.errors import InputError, Line, refusal
from nixgen.manifest.python.pyproject import TomlFile, as_list
from nixgen.manifest.python.workspace import Member, sibling_of
from nixgen.manifest.text import read_text

WAY_OUT = "Run `uv lock`, and then `nixgen lock`."
FOLDER_KINDS = ("editable", "directory", "virtual")

_MAX_MEGABYTES = 64
_VERSIONED = re.compile(r'\[\[package\]\]\nname = "([^"]+)"\nversion = "([^"]+)"')
_HAS_LOCAL_SOURCE = re.compile(
    rf"^\s*source\s*=\s*\{{\s*({'|'.join(FOLDER_KINDS)}|path)\b", re.MULTILINE
)


@frozen(slots=False)
class UvLock:
    """Parsing a whole lock takes most of a second, so it is cut into its packages first."""

    name: str
    parts: list[str]
    """The text before the first package, and then that of each."""

    @classmethod
    def of(cls, root: Path, member: Member) -> Self | None:
        name = sibling_of(member.workspace_root, "uv.lock")
        if not (root / name).exists():
            return None
        text = read_text(root, name, _MAX_MEGABYTES)
        if merged := re.search("^<<<<<<< ", text, re.MULTILINE):
            place = Line(name, text.count("\n", 0, merged.start()) + 1)
            raise refusal(place, "git has left a conflict here", f"Take one side. {WAY_OUT}")
        return cls(name, re.split(r"^(?=\[\[package\]\])", text, flags=re.MULTILINE))

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.name)

    @cached_property
    def header(self) -> TomlFile:
        return TomlFile(self.name, self.parts[0], self._parsed(0))

    @property
    def preview_features(self) -> list[str]:
        """Those without which uv refuses to read it."""
        return list(map(str, as_list(self.header.at("requires-preview-features"))))

    @cached_property
    def local_packages(self) -> dict[int, dict[str, Any]]:
        """Those from a folder or a local file, by their places in `parts`."""
        numbers = (n for n, part in enumerate(self.parts) if n and _HAS_LOCAL_SOURCE.search(part))
        packages = {number: self._parsed(number)["package"][0] for number in numbers}
        if not all(isinstance(package.get("name"), str) for package in packages.values()):
            raise self.unreadable("a package has no name")
        return packages

    @property
    def versions(self) -> dict[str, str]:
        """Of all its packages, in whichever extra or group. Where one has several, the highest."""
        return {found[1]: found[2] for part in self.parts[1:] if (found := _VERSIONED.match(part))}

    def unreadable(self, reason: str) -> InputError:
        way_out = f"Restore it from git, or remove it. {WAY_OUT}"
        return refusal(Line(self.name), f"this is not a lock that uv can read: {reason}", way_out)

    def _parsed(self, number: int) -> dict[str, Any]:
        try:
            return tomllib.loads(self.parts[number])
        except tomllib.TOMLDecodeError as error:
            raise self.unreadable(str(error).partition(" (at ")[0]) from None


def folder_of(package: dict[str, Any]) -> str | None:
    """Relative to the lock."""
    return next((str(package["source"][k]) for k in FOLDER_KINDS if k in package["source"]), None)
