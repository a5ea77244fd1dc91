"""Files that wheels install by mistake or as documentation, and that no program uses."""

import re

_FOLDERS = r"(tests?|testing|docs?|examples?|samples?|benchmarks?|demos?|build|licen[sc]es?)"
_PROJECT_FILES = (
    r"(__init__|setup|conftest|noxfile|tests?|versioneer|(_|hatch_|pdm_)?build(_\w+)?)\.py"
    r"|setup\.cfg|pyproject\.toml|tox\.ini|Makefile"
    r"|MANIFEST\.in|requirements[\w.-]*\.txt|[^/]*\.(md|rst|lock)|Cargo\.toml|rust-toolchain\.toml"
)
_ANYWHERE = (
    r"(licen[sc]e|copying|copyright|notice|readme|authors|changelog|changes|history|contributing"
    r"|third.?party.?\w+)([_-][\w-]+)?(\.(txt|md|rst|html|apache2?|mit|bsd))?"
    r"|py\.typed|\.DS_Store|\.git\w+"
)
_STRAY = re.compile(
    rf"(lib/python[\d.]+/site-packages/)?({_FOLDERS}(/.*)?|{_PROJECT_FILES})"
    rf"|share/(doc|man|licenses)/.*|(?!bin/)(.*/)?({_ANYWHERE})",
    re.IGNORECASE,
)


def is_stray(path: str) -> bool:
    """`path` is relative to the prefix."""
    return bool(_STRAY.fullmatch(path))
