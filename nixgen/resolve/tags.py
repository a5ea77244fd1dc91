"""The version of a source that takes it from git's tags, which a build's copy does not have."""

import re

from packaging.version import InvalidVersion, Version


def version_of_tag(tag: str | None) -> str | None:
    """As setuptools-scm reads one: `v1.2`, `1.2rc1` or `name-1.2`."""
    found = re.fullmatch(r"(?:[\w/-]+[-/])?[vV]?(\d+(?:\.\d+)*\S*)", tag or "")
    try:
        return str(Version(found[1])) if found else None
    except InvalidVersion:
        return None
