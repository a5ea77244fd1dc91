"""Keeps an index from supplying a package that a uv project has its own source for."""

from collections.abc import Collection, Mapping

from packaging.requirements import Requirement

from nixgen.errors import Line, Place, Problem, Problems
from nixgen.manifest.python.interpreter import TargetPython
from nixgen.manifest.python.origins import DeclaredSources
from nixgen.resolve.python.context import PythonContext


def reserved(context: PythonContext) -> dict[str, Line]:
    """Those that the image is not known to need, and for which the manifest names no source."""
    asked = context.project.requirements
    if not asked.reserved:
        return {}
    target = TargetPython(context.python_version, context.project.manifest.platform)
    decided = DeclaredSources.of(context.settings, asked, target).sourced_for_image | {
        *asked.locked
    }
    # An override that never applies is uv's way to exclude a package.
    applying = {w.name for w in asked.overrides if target.matches(Requirement(w.text).marker)}
    decided |= {wanted.name for wanted in asked.overrides} - applying
    return {name: place for name, place in sorted(asked.reserved.items()) if name not in decided}


def refuse_reserved(context: PythonContext, needs: Mapping[str, Collection[str]]) -> None:
    """`needs` has what each package of a solution depends on."""
    problems = Problems()
    for name in sorted(reserved(context).keys() & needs.keys()):
        dependants = sorted(other for other in needs if name in needs[other])
        problems.found.append(
            reserved_problem(context, name, context.place_of([name, *dependants]))
        )
    problems.raise_any()


def reserved_problem(context: PythonContext, name: str, place: Place) -> Problem:
    file = context.project.requirements.reserved[name].file
    return Problem(
        place,
        f"this needs {name}, which would come from an index, but {file} has its own source for it",
        "Choose what installs it in python.project, and run `uv lock`. Or give it a table,"
        f" [python.extensions.{name}], or list it in python.exclude.",
    )
