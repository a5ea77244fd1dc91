"""Finds secrets in the addresses of a project's pyproject.toml, uv.toml and uv.lock.

These files go into git, the Nix store, vendor folders and often the image, so it is not enough to
leave a secret out of the lock.
"""

from collections.abc import Collection, Iterator
from pathlib import Path

from nixgen.errors import Line, Problem
from nixgen.manifest.python.origins import OTHER_TOOLS_INDEXES
from nixgen.manifest.python.pyproject import TomlFile
from nixgen.values.addresses import secrets_by_line
from nixgen.values.variables import with_variables

# Elsewhere in a pyproject.toml, a token is more likely a badge's or a test's.
_ABOUT_PACKAGES = (
    *(("project", "dependencies"), ("project", "optional-dependencies"), ("dependency-groups",)),
    *(("build-system", "requires"), ("tool", "uv"), ("tool", "poetry", "dependencies")),
    *OTHER_TOOLS_INDEXES,
)
_FOR_A_LOGIN = (
    "Remove it, and put it in ~/.netrc or git's credential helper."
    " An index with a name also takes UV_INDEX_NAME_USERNAME and UV_INDEX_NAME_PASSWORD."
)
_FOR_A_TOKEN = "Give the address in nixgen.toml, with ${NAME} in place of the secret."


def secret_problems(root: Path, name: str, indexes: Collection[str]) -> Iterator[Problem]:
    """A token is let through where one of `indexes` has a variable for it."""
    kind = name.rpartition("/")[2]
    if kind not in ("pyproject.toml", "uv.toml", "uv.lock"):
        return
    found = list(secrets_by_line((root / name).read_text("utf-8", "replace")))
    if found and kind == "pyproject.toml":
        file = TomlFile.read(root, name)
        values = repr([file.at(*keys) for keys in _ABOUT_PACKAGES])
        found = [one for one in found if one[1].partition("\\")[0] in values]
    for number, url, part in found:
        has_login = part == "its login"
        if has_login or with_variables(url, indexes) == url:
            yield Problem(
                Line(name, number),
                f"this address holds a credential ({part}), which would end up in git, vendor"
                " folders and any image that has this file",
                _FOR_A_LOGIN if has_login else _FOR_A_TOKEN,
            )
            # It repeats an index's address for each file.
            if kind == "uv.lock":
                return
