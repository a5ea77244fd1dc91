"""Finds what the Dockerfile leaves unpinned, and so could differ between its builds."""

import re
from collections.abc import Iterator

from packaging.requirements import Requirement

from nixgen.importers.dockerfile.draft import Draft
from nixgen.manifest.python.requirements import Requirements

# A commit, or what reads as the tag of a release.
_FIXED_REVISION = re.compile(r"[0-9a-f]{7,40}|v?\d+(\.\d+)+[\w.+-]*")


def floating_pins(draft: Draft, requirements: Requirements) -> list[str]:
    """Returns one line for each kind of unpinned input."""
    fixed = {wanted.name for wanted in requirements.constraints if _is_exact(wanted.text)}
    fixed |= {wanted.name for wanted in requirements.packages if _is_exact(wanted.text)}
    system = (entry.value for entry in draft.under("system").values())
    kinds = {
        "Python packages": [w.name for w in requirements.packages if w.name not in fixed],
        "System packages": [spec for spec in system if "=" not in spec],
        "Sources": list(_floating_sources(draft)),
    }
    return [f"{kind}: {', '.join(dict.fromkeys(names))}" for kind, names in kinds.items() if names]


def _is_exact(text: str) -> bool:
    wanted = Requirement(text)
    if wanted.url and wanted.url.startswith("git+"):
        return bool(_FIXED_REVISION.fullmatch(wanted.url.partition("#")[0].rpartition("@")[2]))
    exact = (s.operator in ("==", "===") and "*" not in s.version for s in wanted.specifier)
    return bool(wanted.url) or any(exact)


def _floating_sources(draft: Draft) -> Iterator[str]:
    for path, entry in draft.entries.items():
        table = entry.value if isinstance(entry.value, dict) and not entry.listed else {}
        if ("git" in table or "rev" in table) and not _FIXED_REVISION.fullmatch(
            table.get("rev", "")
        ):
            yield f"{path[-1]} ({table.get('rev', 'default branch')})"
        elif "url" in table and not re.search(r"\d[._]\d|[0-9a-f]{40}", table["url"]):
            yield f"{path[-1]} (no version in its address)"
        yield from (step.floating for step in entry.steps if step.floating)
