"""Turns the local paths among the requirements into extension tables and hash-pinned wheels."""

import ast
import configparser
import contextlib
import posixpath
import zipfile
from pathlib import Path
from urllib.parse import unquote

from attrs import evolve
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from nixgen.host.digests import sha256_of
from nixgen.manifest.python.local_requirements import PROJECT_SCHEME, LocalRequirement
from nixgen.manifest.python.pyproject import TomlFile
from nixgen.manifest.python.requirements import RequirementEntry, pyproject_of
from nixgen.overlays.steps.check.forbidden_files import head_of
from nixgen.overlays.steps.check.lfs import is_lfs_pointer
from nixgen.recipes.tables import Extension
from nixgen.values import checks
from nixgen.values.checks import InvalidValueError


def package_folder(table: Extension) -> str | None:
    return table.path and posixpath.normpath(f"{table.path}/{table.subdirectory}")


def extension_table_for(
    root: Path, local: LocalRequirement, tables: dict[str, Extension]
) -> tuple[str, Extension]:
    """Returns the name and table for a local folder. An existing table only gains the extras."""
    key = next((key for key, table in tables.items() if package_folder(table) == local.path), None)
    if key is None:
        name = canonicalize_name(local.name or declared_name(root, local.path))
        key = next((key for key in tables if canonicalize_name(key) == name), name)
    table = tables.get(key, Extension(path=local.path, editable=local.editable))
    table = table if table.has_source else table.in_folder(local.path, editable=local.editable)
    return key, evolve(table, extras=tuple(dict.fromkeys([*table.extras, *local.extras])))


def wheel_requirement_for(root: Path, local: LocalRequirement) -> RequirementEntry:
    """Returns a requirement with the wheel's hash, so that a changed file makes the lock stale."""
    text = local.wheel_requirement
    if local.editable:
        raise InvalidValueError("a wheel cannot be editable", "Remove -e.")
    check_is_readable(root, local.path)
    sha256 = sha256_of(root / local.path)
    if local.hashes and sha256 not in local.hashes:
        cause = f"{local.path} has none of these hashes"
        raise InvalidValueError(cause, "Check the file, and generate the hashes again.")
    return RequirementEntry(text, local.place, (sha256,))


def check_is_readable(root: Path, wheel: str) -> None:
    if zipfile.is_zipfile(root / wheel):
        return
    if posixpath.isfile(root / wheel) and is_lfs_pointer(head_of(root / wheel)):
        raise InvalidValueError(f"{wheel} is only a Git LFS pointer", "Run `git lfs pull`.")
    raise InvalidValueError(f"{wheel} cannot be read as a wheel", "Copy or build it again.")


def wheel_path(wanted: RequirementEntry) -> str | None:
    """Returns the path of a local wheel's requirement, and None for any other requirement."""
    url = Requirement(wanted.text).url if PROJECT_SCHEME in wanted.text else None
    return (
        unquote(url.removeprefix(PROJECT_SCHEME))
        if url and url.startswith(PROJECT_SCHEME)
        else None
    )


def declared_name(root: Path, folder: str) -> str:
    """Reads a package's name from its files, since loading a project must not run its code."""
    name = None
    if (root / pyproject_of(folder)).is_file():
        file = TomlFile.read(root, pyproject_of(folder))
        name = file.at("project", "name") or file.at("tool", "poetry", "name")
    name = (
        name or _name_in_setup_py(root / folder / "setup.py") or _name_in_setup_cfg(root / folder)
    )
    if not isinstance(name, str):
        raise InvalidValueError(
            f"only running its build would tell which package {folder} is",
            f'Name it in nixgen.toml: [python.extensions.NAME] with path = "{folder}".',
        )
    return checks.package_name(name)


def _name_in_setup_cfg(folder: Path) -> str | None:
    parser = configparser.ConfigParser(interpolation=None)
    with contextlib.suppress(configparser.Error, UnicodeDecodeError):
        parser.read(folder / "setup.cfg", "utf-8-sig")
    return parser.get("metadata", "name", fallback=None)


def _name_in_setup_py(file: Path) -> object:
    """Returns the `name` passed to `setup`, if it is a literal or a variable set once to one."""
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (OSError, SyntaxError, ValueError):
        return None
    values = [
        keyword.value
        for node in nodes
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "setup"
        for keyword in node.keywords
        if keyword.arg == "name"
    ]
    if len(values) == 1 and isinstance(variable := values[0], ast.Name):
        assignments = (node for node in nodes if isinstance(node, ast.Assign))
        values = [
            node.value for node in assignments if variable.id in map(ast.unparse, node.targets)
        ]
    return values[0].value if len(values) == 1 and isinstance(values[0], ast.Constant) else None
