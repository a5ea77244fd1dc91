"""Drafts a manifest from the files that a Python project has already."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from attrs import evolve, frozen
from packaging.utils import canonicalize_name

from nixgen.errors import InputError, Problem
from nixgen.importers.folder.code import Code, as_pattern
from nixgen.importers.folder.draft import Draft
from nixgen.importers.folder.sources import OF_THE_PROJECT, SETUP, UV_LOCK, is_workspace
from nixgen.importers.folder.toolkit import toolkit_for
from nixgen.manifest.project import Project, read_unchecked
from nixgen.manifest.python import interpreter
from nixgen.manifest.python.local_packages import declared_name, package_folder
from nixgen.manifest.python.pyproject import TomlFile
from nixgen.manifest.python.uv.choice import group_names
from nixgen.manifest.python.workspace import Member
from nixgen.values.checks import InvalidValueError

_PYTHON_VERSION = ".python-version"


@frozen
class Drafted:
    draft: Draft
    files_read: set[str]
    problems: list[Problem]
    """What `nixgen lock` will refuse."""


def draft_manifest(root: Path, source: str, pyproject: TomlFile, name: str) -> Drafted:
    """`source` is the file that decides the Python packages."""
    extras = list(pyproject.table("project", "optional-dependencies"))
    draft = Draft(name=name, choices={"extras": extras, "groups": group_names(pyproject)})
    if source not in OF_THE_PROJECT:
        draft = evolve(draft, requirements=source)
    code, package = Code.of(root), package_name(root)
    draft = evolve(draft, copies_code=code.has_sources, left_out=code.left_out)

    ways = [_with_python(way, root, pyproject) for way in _ways(draft, root, source, pyproject)]
    draft = next((way for way in ways if not read_unchecked(root, way.text)[1]), ways[0])
    project = read_unchecked(root, draft.text)[0]
    if package and _installs_the_folder(project):
        flat = f"{canonicalize_name(package).replace('-', '_')}/"
        is_flat = any(file.startswith(flat) for file in code.files)
        draft = evolve(draft, installed_folders=[as_pattern(flat)] * is_flat)
        # The build would take the whole folder too.
        if code.left_out:
            draft = evolve(draft, extension=package)
    draft = evolve(draft, toolkit=toolkit_for(project, code, pyproject))
    project, problems = read_unchecked(root, draft.text)
    read = {*project.requirements.files, *project.inputs.needed}
    return Drafted(draft, read | ({SETUP} if _installs_the_folder(project) else set()), problems)


def package_name(root: Path) -> str | None:
    with contextlib.suppress(InvalidValueError):
        return declared_name(root, ".")
    return None


def _ways(draft: Draft, root: Path, source: str, pyproject: TomlFile) -> Iterator[Draft]:
    """How the project itself could be named, the best first. None changes the source."""
    is_package = Member(pyproject, pyproject).is_package
    if pyproject.at("tool", "uv", "package") is None and not (root / UV_LOCK).exists():
        is_package = is_package or (root / SETUP).exists()
    if pyproject.at("tool", "poetry", "package-mode") is False:
        is_package = False
    as_project = evolve(draft, is_project=True, install=is_package)
    as_table = evolve(draft, extension=package_name(root))

    if not draft.requirements:
        only_members = is_workspace(pyproject) and not pyproject.at("project")
        if source != SETUP or not as_table.extension:
            yield evolve(as_project, install=is_package or only_members)
        if source != UV_LOCK and is_package and as_table.extension:
            yield as_table
    else:
        if is_package and not _installs_the_folder(read_unchecked(root, draft.text)[0]):
            # python.project would bring its uv.lock, a second source.
            ways = [] if (root / UV_LOCK).exists() else [as_project, as_table]
            yield from (way for way in ways if not read_unchecked(root, way.text)[1])
        yield draft


def _installs_the_folder(project: Project) -> bool:
    return "." in map(package_folder, project.manifest.extensions.values())


def _with_python(draft: Draft, root: Path, pyproject: TomlFile) -> Draft:
    """Writes a version only where nixgen would not find it in the files by itself."""
    try:
        exists = (root / _PYTHON_VERSION).is_file()
        pinned = interpreter.pinned_version(root, _PYTHON_VERSION) if exists else None
    except InputError:
        # pyenv also takes the name of a virtual environment there.
        if not draft.is_project:
            return draft
        allowed = interpreter.requires_python(pyproject)
        return evolve(draft, python=interpreter.nearest_allowed_version(allowed))
    if pinned is None or draft.is_project:
        return draft
    environments = read_unchecked(root, draft.text)[0].requirements.environments
    specs = (spec for environment in environments for spec, _ in environment.specs)
    has_own = any(re.match(r"python[^\w.-]", spec) for spec in specs)
    return draft if has_own else evolve(draft, python=pinned[0])
