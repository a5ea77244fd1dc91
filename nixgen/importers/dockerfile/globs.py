"""Globs whose `*` stays within one name, and the rules of .dockerignore."""

from fnmatch import fnmatchcase
from pathlib import Path

from nixgen.importers.dockerfile.stage import absolute
from nixgen.manifest.text import read_text


def remainders(pattern: str, path: str, shell: bool = False) -> list[str]:
    """What `pattern` can still match below `path`. "" says that it matches `path` or a parent.

    To a shell, `**` is `*`, and no wildcard matches a leading dot.
    """
    globs = _names(pattern.replace("[^", "[!"))
    deep = {n for n, glob in enumerate(globs) if glob == "**" and not shell}

    def matches(name: str, glob: str) -> bool:
        return fnmatchcase(name, glob) and not (shell and name[0] == "." != glob[0])

    reached = {0}
    for name in _names(path):
        for n in sorted(deep):
            reached |= {n + 1} if n in reached and globs[n + 1 :] else set()
        kept = reached & {*deep, len(globs)}
        reached = kept | {n + 1 for n in reached if globs[n:] and matches(name, globs[n])}
        # What follows a `**` is tried at each name anyway.
        reached -= {n + 1 for n in kept if globs[n + 1 :]}
    return ["/".join(globs[n:]) for n in sorted(reached)]


def covers(pattern: str, path: str, shell: bool = False) -> bool:
    return "" in remainders(pattern, path, shell)


def excludes_below(patterns: list[str], folder: str) -> list[str]:
    """`patterns` start at the top of a tree. The result is the `exclude` of one of its folders."""
    rests = (rest for pattern in patterns for rest in remainders(pattern, folder) if rest)
    return [r[3:] if r.startswith("**/") and "/" not in r[3:] else f"/{r}" for r in rests]


def read_ignored(root: Path, dockerfile: str) -> list[str]:
    for name in (f"{dockerfile}.dockerignore", ".dockerignore"):
        if (root / name).is_file():
            lines = read_text(root, name).split("\n")
            return [line.strip() for line in lines if line.strip() and not line.startswith("#")]
    return []


def is_ignored(rules: list[str], path: str, is_folder: bool) -> bool:
    """The last rule that matches decides. A folder stays if a `!` may keep something in it."""
    for rule in reversed(rules):
        rests = remainders(rule.removeprefix("!").strip(), path)
        if "" in rests or (rests and is_folder and rule[0] == "!"):
            return rule[0] != "!"
    return False


def _names(path: str) -> list[str]:
    return [name for name in absolute(path).split("/") if name]
