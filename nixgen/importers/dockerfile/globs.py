"""Matches the globs of the shell and of .dockerignore, one path component at a time.

pathspec cannot replace this: every caller but `covers` needs what is left of a pattern below a
folder, and pathspec's regexes backtrack for seconds on patterns with many wildcards.
"""

from fnmatch import fnmatchcase
from pathlib import Path

from nixgen.importers.dockerfile.stage import absolute
from nixgen.manifest.text import read_text


def remainders(pattern: str, path: str, shell: bool = False) -> list[str]:
    """Returns the rest of `pattern` below `path`, for each way that it can match so far.

    "" means that it matches `path` or a parent. With `shell`, `**` is the same as `*`, and no
    wildcard matches a leading dot.
    """
    globs = _components(pattern.replace("[^", "[!"))
    double_stars = {n for n, glob in enumerate(globs) if glob == "**" and not shell}

    def matches(name: str, glob: str) -> bool:
        return fnmatchcase(name, glob) and not (shell and name[0] == "." != glob[0])

    positions = {0}
    for name in _components(path):
        for n in sorted(double_stars):
            positions |= {n + 1} if n in positions and globs[n + 1 :] else set()
        kept = positions & {*double_stars, len(globs)}
        positions = kept | {n + 1 for n in positions if globs[n:] and matches(name, globs[n])}
        # What follows a `**` is tried at each name anyway.
        positions -= {n + 1 for n in kept if globs[n + 1 :]}
    return ["/".join(globs[n:]) for n in sorted(positions)]


def covers(pattern: str, path: str, shell: bool = False) -> bool:
    """Returns whether `pattern` matches `path` or one of its parents."""
    return "" in remainders(pattern, path, shell)


def excludes_below(patterns: list[str], folder: str) -> list[str]:
    """Converts `patterns`, relative to the top of a tree, to the `exclude` of `folder` in it."""
    rests = (rest for pattern in patterns for rest in remainders(pattern, folder) if rest)
    return [r[3:] if r.startswith("**/") and "/" not in r[3:] else f"/{r}" for r in rests]


def read_ignored(root: Path, dockerfile: str) -> list[str]:
    for name in (f"{dockerfile}.dockerignore", ".dockerignore"):
        if (root / name).is_file():
            lines = read_text(root, name).split("\n")
            return [line.strip() for line in lines if line.strip() and not line.startswith("#")]
    return []


def is_ignored(rules: list[str], path: str, is_folder: bool) -> bool:
    """Applies the last matching rule. A folder is kept if a `!` rule may keep something in it."""
    for rule in reversed(rules):
        rests = remainders(rule.removeprefix("!").strip(), path)
        if "" in rests or (rests and is_folder and rule[0] == "!"):
            return rule[0] != "!"
    return False


def _components(path: str) -> list[str]:
    return [name for name in absolute(path).split("/") if name]
