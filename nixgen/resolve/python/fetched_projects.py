"""Checks the pyproject.toml of an extension that had to be fetched or patched to be read."""

from attrs import evolve

from nixgen.errors import InputError, Problems
from nixgen.manifest.python import interpreter
from nixgen.manifest.python.origins import DeclaredSources, source_problems
from nixgen.manifest.python.workspace import Member
from nixgen.resolve.python.context import PythonContext
from nixgen.resolve.python.extensions import PinnedExtension


def check_fetched_project(context: PythonContext, extension: PinnedExtension) -> None:
    """uv cannot check its `requires-python` and `[tool.uv.sources]`, as it never sees the file."""
    table, source, version = extension.table, extension.package.source, context.python_version
    if table.path and not table.patches:
        return
    name = f"{table.subdirectory}/pyproject.toml".removeprefix("./")
    problems = Problems()
    with context.tables.opened(table, source, extension.place) as tree, problems.gathering():
        if not (tree / name).is_file():
            return
        member = Member.read(tree, name, boundary=tree)
        # An sdist from an index is exempt: it is meant to get its dependencies from an index.
        if table.path or table.url or (source and source.commit):
            target = interpreter.TargetPython(version, context.project.manifest.platform)
            is_replaced = table.dependencies is not None
            problems.found += source_problems(
                member,
                DeclaredSources.of(context.settings, context.project.requirements, target),
                requires=set() if is_replaced else member.requires(table.extras, target),
                builds_with=member.builds_with(target),
                extras=table.extras,
                # Another project's indexes must not decide which torch the image has.
                with_indexes=False,
            )
        list(interpreter.check_requires_python(member.own, version))
    if problems.found:
        raise InputError(
            *(
                evolve(
                    problem, place=extension.place, cause=f"its {problem.place}: {problem.cause}"
                )
                for problem in problems.found
            )
        )
