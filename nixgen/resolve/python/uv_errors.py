"""Why uv failed, as typed errors. No other module looks into the text of uv's reports.

uv has no machine-readable errors, and it exits with status 1 for a conflict, a failed build and a
missing file alike. `--no-build` would avoid failed builds, but uv then picks older versions that
have wheels.
"""

import re

from packaging.utils import canonicalize_name

from nixgen.errors import NixgenError
from nixgen.net import timeouts

# What a build backend printed is indented below these lines, and may use the same words.
_OWN_LINE = re.compile(r"^(?:error|  cause): .*", re.MULTILINE)
_UNREACHABLE = re.compile(r"Failed to fetch|error sending request|Network connectivity is disabled")
_BUILD_FAILED = re.compile(
    r"Failed to (?:download and )?build `(?P<name>[\w.-]+)"
    r"(?:==(?P<version>[^`]+)| @ (?P<url>[^`]+))?"
)
_DAMAGED_FILE = "invalid package format"
_WORD = re.compile(r"[\w-]+(?:\.[a-zA-Z][\w-]*)*")


class UnreachableError(NixgenError):
    """A server did not answer. The requirements themselves may be fine."""

    def __init__(self, report: str) -> None:
        super().__init__(f"cannot reach a Python index:\n{report}", timeouts.WAY_OUT)


class UnresolvableError(Exception):
    """uv found no solution. As a string, this is uv's report."""

    @property
    def mentioned(self) -> list[str]:
        """The report's words in order, spelled as package names."""
        return [canonicalize_name(word) for word in _WORD.findall(str(self))]


class ConflictError(UnresolvableError):
    """No versions meet all the requirements. Also any failure that has no type of its own."""


class DamagedFileError(UnresolvableError):
    """An index served a file that is not a package."""


class BuildFailedError(UnresolvableError):
    """A package has no wheel, and uv could not get its metadata from its source."""

    def __init__(self, report: str, name: str, version: str | None, url: str | None) -> None:
        super().__init__(report)
        self.name, self.version, self.url = name, version, url


def error_from(report: str) -> UnreachableError | UnresolvableError:
    own_lines = "\n".join(_OWN_LINE.findall(report))
    if _UNREACHABLE.search(own_lines):
        return UnreachableError(report)
    if failed := _BUILD_FAILED.search(own_lines):
        return BuildFailedError(report, failed["name"], failed["version"], failed["url"])
    return DamagedFileError(report) if _DAMAGED_FILE in report else ConflictError(report)
