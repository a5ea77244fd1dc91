"""Checks that a package whose setup.py was edited still requires what it did when it was locked."""

import re
from importlib.metadata import Distribution
from pathlib import Path

from ..lib.step import BuildError, run_step


def main(out: Path, name: str, package: str, locked: list[str]) -> None:
    folders = Path(package).glob("lib/*/site-packages/*.dist-info")
    built = [text for folder in folders for text in Distribution.at(folder).requires or ()]
    before, after = ({_words(text): text for text in texts} for texts in (locked, built))
    if changed := sorted((before | after)[words] for words in before.keys() ^ after.keys()):
        raise BuildError(
            f"the lock is stale: what {name} requires has changed ({', '.join(changed)})."
            " Run `nixgen lock`."
        )
    out.touch()


def _words(requirement: str) -> frozenset[str]:
    """Backends differ in spaces, quotes, brackets and order."""
    return frozenset(
        re.findall(r"[<>=!~]*[\w.*+-]+", re.sub(r"(?<=[<>=])[\s\"']+", "", requirement))
    )


if __name__ == "__main__":
    run_step(main)
