"""Refuses a lock that would be made from a file that its owner keeps out of git."""

from nixgen.errors import Line, Problems
from nixgen.lock.state import input_files
from nixgen.manifest.local.tree import find_repository
from nixgen.manifest.project import FILE_NAME as MANIFEST
from nixgen.manifest.project import Project

_OTHER_WAYS = {
    ".python-version": "set python.version in nixgen.toml",
    "uv.lock": "remove it, and nixgen.lock keeps the pins",
    "uv.toml": "move your own settings to ~/.config/uv/uv.toml",
}


def refuse_ignored_inputs(project: Project) -> None:
    # Wheels are checked once it is known which of them the image takes.
    names = {name for name in input_files(project) if not name.endswith(".whl")} - {MANIFEST}
    if not (names and (repository := find_repository(project.root))):
        return
    ignored = set(repository.ignored([*names, MANIFEST], by_any_rule=True))
    if ignored and repository.would_ignore("flake.nix"):
        # Then only nixgen builds, from a copy, which has the files that the user named.
        names -= names if MANIFEST in ignored else {*project.requirements.files}
    problems = Problems()
    for name in sorted(names & ignored):
        other = _OTHER_WAYS.get(name.rpartition("/")[2], "change the rule that ignores it")
        problems.add(
            Line(name),
            "the lock depends on this file, but git ignores it, so Nix and a clone would lack it",
            f"Add it with `git add --force`, or {other}.",
        )
    problems.raise_any()
