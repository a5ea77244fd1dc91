"""Validates the draft as a manifest. An invalid entry becomes a comment that says why."""

from pathlib import Path

from nixgen.errors import Line, Problem, Problems
from nixgen.importers.dockerfile.draft import Draft, Entry
from nixgen.manifest.model import Manifest, Python
from nixgen.manifest.python.requirements import Requirements, gather_requirements
from nixgen.manifest.reader import Reader
from nixgen.manifest.rules import broken_rules, namesake_problems


def remove_invalid(draft: Draft, root: Path) -> Requirements:
    """Removes the invalid entries, and returns the Python requirements of what remains."""
    while True:
        problems, requirements = _check(draft, root)
        if not problems:
            return requirements
        # One at a time: each removal moves the indexes, and may end or cause other problems.
        for entry in _remove(draft, problems[0]):
            for step in entry.steps:
                step.leave(_described(problems[0]))


def _check(draft: Draft, root: Path) -> tuple[list[Problem], Requirements]:
    problems = Problems()
    manifest = Reader(problems).read(Manifest, draft.extension_table_for(), stand_ins={})
    if problems.found:
        return problems.found, Requirements()
    requirements = gather_requirements(root, manifest.python or Python(), problems)
    problems.found += [
        *broken_rules(manifest, root, set()),
        *namesake_problems(manifest, requirements),
    ]
    return problems.found, requirements


def _remove(draft: Draft, problem: Problem) -> list[Entry]:
    """Removes the most specific entry that contains the location of `problem`."""
    if isinstance(problem.place, Line):
        removed = draft.remove("python", "requirements", problem.place.file)
        return removed or draft.remove("python", "requirements")
    path: tuple[str, ...] = ()
    for key in problem.place:
        inner = draft.under(*path)
        if isinstance(key, int):
            path = list(inner)[key] if path not in inner else path
            break
        if not draft.under(*path, key):
            break
        path += (key,)
    return draft.remove(*path)


def _described(problem: Problem) -> str:
    place = f"{problem.place}: " if isinstance(problem.place, Line) else ""
    return f"{place}{problem.cause}. {problem.way_out}"
