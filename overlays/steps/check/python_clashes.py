"""Refuses Python packages that own the same files, as a mixture of two may not work."""

import re
from pathlib import Path

from ..lib.step import BuildError, run_step
from ..python.clashes import Clash, clashes_among
from ..python.conda_contents import FOLDER
from .strays import is_stray


def main(out: Path, packages: list[str], preferred: list[str]) -> None:
    paths: dict[tuple[str, str], list[str]] = {}
    for clash in clashes_among(packages, preferred):
        for rival in () if is_stray(clash.path) or _is_usual_in_conda(clash) else clash.rivals:
            shown = re.sub(r"^lib/python[\d.]+/site-packages/", "", clash.path)
            paths.setdefault((clash.winner.name, rival.name), []).append(shown)
    if paths:
        pairs = "".join(
            f"  {one} and {other} both have {first}{f', and {len(more)} more' if more else ''}\n"
            for (one, other), (first, *more) in paths.items()
        )
        raise BuildError(
            f"Python packages own the same files, with different contents:\n{pairs}"
            "Leave one out with `python.exclude`. If you need both, name the one whose files are"
            " to win in `python.prefer`."
        )
    out.touch()


def _is_usual_in_conda(clash: Clash) -> bool:
    """conda installs packages that each have a LICENSE in the prefix, or a share/info/dir."""
    are_from_conda = all((owner.prefix / FOLDER).is_dir() for owner in clash.owners)
    return are_from_conda and "/site-packages/" not in clash.path


if __name__ == "__main__":
    run_step(main)
