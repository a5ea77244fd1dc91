"""Checks the pyproject.toml of an extension that had to be fetched or patched to be read."""

from attrs import evolve

from nixgen.errors import InputError, Problems
from nixgen.manifest.python import interpreter
from nixgen.manifest.python.origins import Supply, source_problems
from nixgen.manifest.python.workspace import Member
from nixgen.resolve.python.extensions import ExtensionReader, PinnedExtension


def check_fetched_project(
    extension: PinnedExtension, reader: ExtensionReader, version: str
) -> None:
    """uv sees only such a package's requirements, and so cannot do this itself."""
    table, source, project = extension.table, extension.package.source, reader.project
    if table.path and not table.patches:
        return
    assert project.manifest.python is not None
    name = f"{table.subdirectory}/pyproject.toml".removeprefix("./")
    problems = Problems()
    with reader.tables.opened(table, source, extension.place) as tree, problems.gathering():
        if not (tree / name).is_file():
            return
        member = Member.read(tree, name, boundary=tree)
        # What is published on an index is meant to be installed from one.
        if table.path or table.url or (source and source.commit):
            target = interpreter.TargetPython(version, project.manifest.platform)
            is_replaced = table.dependencies is not None
            problems.found += source_problems(
                member,
                Supply.of(project.manifest.python, project.requirements, target),
                requires=set() if is_replaced else member.requires(table.extras, target),
                builds_with=member.builds_with(target),
                extras=table.extras,
                # Which build of torch the image has is not for a stranger's file to say.
                with_indexes=False,
            )
        list(interpreter.open_limits(member.own, version))
    if problems.found:
        raise InputError(
            *(
                evolve(
                    problem, place=extension.place, cause=f"its {problem.place}: {problem.cause}"
                )
                for problem in problems.found
            )
        )
