"""Derives a package's version from git tags, since the copy that is built has no .git."""

import re
from pathlib import Path

from packaging.version import InvalidVersion, Version


def tag_glob(source: Path) -> str:
    """Returns the package's `git describe --match` glob.

    Packages in one repository set their own.
    """
    files = [source / name for name in ("pyproject.toml", "setup.py") if (source / name).is_file()]
    text = "".join(file.read_text("utf-8", "replace") for file in files)
    found = re.search(r"""--match[\s"',=\\]+([^\s"',\\]+)""", text)
    return found[1] if found else "*[0-9]*"


def version_of_tag(tag: str | None) -> str | None:
    """Parses a tag as setuptools-scm does: `v1.2`, `1.2rc1` or `name-1.2`."""
    found = re.fullmatch(r"(?:[\w/-]+[-/])?[vV]?(\d+(?:\.\d+)*\S*)", tag or "")
    try:
        return str(Version(found[1])) if found else None
    except InvalidVersion:
        return None
