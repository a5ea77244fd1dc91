"""Patterns in .gitignore syntax, which `exclude` uses too."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from attrs import frozen

# pathspec does not support POSIX character classes.
_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": " \t",
    "digit": "0-9",
    "lower": "a-z",
    "space": " \t-\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}


@frozen
class Pattern:
    regex: re.Pattern[str]
    """Matches a whole path after `_match_text` has prepared it."""
    is_negated: bool
    is_anchored: bool
    """Whether it matches the whole path rather than the last component."""
    is_for_folders: bool

    def matches(self, path: str, is_folder: bool) -> bool:
        name = path if self.is_anchored else path.rpartition("/")[2]
        return (is_folder or not self.is_for_folders) and bool(
            self.regex.fullmatch(_match_text(name))
        )


def _match_text(text: str) -> str:
    """Prepares a path or glob for pathspec.

    It is matched byte by byte, as in git. The extra last component stops pathspec from also
    matching everything below a folder.
    """
    return f"{text if text.isascii() else os.fsencode(text).decode('latin-1')}/-"


def parse(line: str) -> Pattern | None:
    """Parses one line. Returns None for a comment, or for a pattern that cannot match anything."""
    line = re.sub(r"(?<!\\) +$", "", line)
    glob = line.removeprefix("!").removesuffix("/")
    if line.startswith("#") or not glob.strip("/"):
        return None

    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    plain = re.sub(r"\[:(\w+):\]", lambda name: _CLASSES.get(name[1], name[0]), glob)
    plain = re.sub(r"(^|/)\*\*+$", r"\1**/*", plain.removeprefix("/"))
    try:
        regex = GitIgnoreSpecPattern.pattern_to_regex(f"/{_match_text(plain)}")[0]
        compiled = regex and re.compile(re.sub(r"\(\?P<\w+>", "(?:", regex), re.DOTALL)
    except (ValueError, re.error):
        return None
    return Pattern(compiled, line[0] == "!", "/" in glob, line[-1] == "/") if compiled else None


class Patterns:
    def __init__(self, lines: Iterable[str]) -> None:
        self.listed = [pattern for line in lines if (pattern := parse(line))]
        # Most files match no pattern, and these two combined regexes rule them out quickly.
        self._any_name, self._any_path = (
            re.compile("|".join(p.regex.pattern for p in self.listed if p.is_anchored == a), re.S)
            for a in (False, True)
        )

    @classmethod
    def of_exclude(cls, exclude: Iterable[str]) -> "Patterns":
        return cls(map(as_line, exclude))

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """Returns whether the last matching pattern excludes `path`, or None if none matches."""
        if self.listed and (
            self._any_name.fullmatch(_match_text(path.rpartition("/")[2]))
            or self._any_path.fullmatch(_match_text(path))
        ):
            for pattern in reversed(self.listed):
                if pattern.matches(path, is_folder):
                    return not pattern.is_negated
        return None


def lines_of_gitignore(folder: Path) -> list[str]:
    file = folder / ".gitignore"
    # git ignores a .gitignore that is a symlink.
    if not file.is_file() or file.is_symlink():
        return []
    return re.split("\r?\n", file.read_bytes().decode("utf-8-sig", "surrogateescape"))


def as_line(exclude: str) -> str:
    """Converts an `exclude` item to a .gitignore line: `#` is literal, and `./` means the top."""
    return re.sub(r"^#", r"\\#", re.sub(r"^(!?)\./", r"\1/", exclude))
