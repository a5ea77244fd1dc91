"""Checks one package of a user's pylock.toml, and evens out how uv, pip and PDM write it."""

import contextlib
import posixpath
import re
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from attrs import Factory, frozen
from packaging.utils import (
    InvalidSdistFilename,
    InvalidWheelFilename,
    canonicalize_name,
    parse_sdist_filename,
    parse_wheel_filename,
)
from packaging.version import InvalidVersion

from nixgen.errors import Problems
from nixgen.manifest.lines import dotted
from nixgen.manifest.python.local_requirements import path_in_file_url
from nixgen.manifest.python.pins import pin_of
from nixgen.manifest.reader import Reader
from nixgen.values import checks
from nixgen.values.checks import InvalidValueError
from nixgen.values.kinds import LocalPath, PackageName

MAKE_AGAIN = "Make the lock again."

_sha256 = checks.matching("[0-9a-fA-F]{64}", "a SHA-256", MAKE_AGAIN)
_commit = checks.matching("[0-9a-f]{40}|[0-9a-f]{64}", "a whole commit hash", MAKE_AGAIN)
_git = checks.matching("git", "git, the only kind of repository that nixgen fetches", "Use a file.")


@frozen
class _File:
    name: str | None = None
    url: str | None = None
    path: str | None = None
    size: int | None = None
    subdirectory: LocalPath | None = None
    hashes: dict[str, str] = Factory(dict)


@frozen
class _Repository:
    type: Annotated[str, _git]
    url: str
    commit_id: Annotated[str, _commit]
    requested_revision: Annotated[str, checks.revision] | None = None
    subdirectory: LocalPath | None = None


@frozen
class _Directory:
    path: str
    editable: bool = False
    subdirectory: LocalPath | None = None


@frozen
class _Package:
    """The types of the keys that nixgen reads."""

    name: PackageName
    version: Annotated[str, checks.package_version] | None = None
    requires_python: str | None = None
    index: str | None = None
    vcs: _Repository | None = None
    directory: _Directory | None = None
    archive: _File | None = None
    sdist: _File | None = None
    wheels: tuple[_File, ...] = ()


def checked_entry(table: dict[str, Any], root: Path, lock_folder: str) -> dict[str, Any]:
    """In the result, each file has an address on a server, or a path from the lock's folder."""
    _check_types(table)
    kinds = [key for key in ("vcs", "directory", "archive", "sdist", "wheels") if table.get(key)]
    if len(kinds) != 1 and kinds != ["sdist", "wheels"]:
        cause = f"it has both {kinds[0]} and {kinds[1]}" if kinds else "it has no source"
        raise InvalidValueError(cause, MAKE_AGAIN)
    entry = dict(table)
    if vcs := table.get("vcs"):
        entry["vcs"] = vcs | {"url": checks.repository(vcs["url"].removeprefix("git+"))}
    if folder := table.get("directory"):
        path = _from_lock_folder(root / lock_folder / folder["path"], root, lock_folder)
        entry["directory"] = folder | {"path": path}
    entry["wheels"] = _checked_files(table.get("wheels", []), root, lock_folder)
    for key in {"archive", "sdist"}.intersection(kinds):
        (entry[key],) = _checked_files([table[key]], root, lock_folder)
    if version := _version_in_file_names(entry):
        entry.setdefault("version", version)
    return entry


def _check_types(table: dict[str, Any]) -> None:
    problems = Problems()
    Reader(problems, allow_unknown=True).read(_Package, table, {"name": ""})
    for problem in problems.found:
        keys = dotted(problem.place) if isinstance(problem.place, tuple) else ""
        raise InvalidValueError(f"{keys}: " * bool(keys) + problem.cause, problem.way_out)


def _checked_files(files: list[dict[str, Any]], root: Path, lock_folder: str) -> list[Any]:
    checked, paths = [], {}
    for index, file in enumerate(files):
        hashes, url = file.get("hashes", {}), file.get("url", "")
        if hashes and "sha256" not in hashes:
            cause = f"nixgen checks only SHA-256, and a file has {', '.join(hashes)}"
            raise InvalidValueError(cause, "Make the lock again, from an index that gives it.")
        kept = {key: value for key, value in file.items() if key not in ("url", "path")}
        kept["hashes"] = {"sha256": _sha256(hashes["sha256"]).lower()} if hashes else {}
        if url and not url.lower().startswith("file:"):
            kept["url"] = checks.address(url)
        elif path := file.get("path") or path_in_file_url(url):
            paths[index] = PurePosixPath(path)
        else:
            raise InvalidValueError("a file has neither `url` nor `path`", MAKE_AGAIN)
        checked.append(kept)
    for index, path in paths.items():
        found = root / lock_folder / path
        if path.is_absolute() and not path.is_relative_to(root) and checked[index]["hashes"]:
            found = _in_this_checkout(path, {other.name for other in paths.values()}, root) or found
        checked[index]["path"] = _from_lock_folder(found, root, lock_folder)
    return checked


def _in_this_checkout(path: PurePosixPath, names: set[str], root: Path) -> Path | None:
    """pip and uv write a wheel's place in their author's checkout. The hash proves the guess.

    One of the package's files is enough, as a clone may have only the chosen one.
    """
    parts = path.parent.parts
    folders = (root.joinpath(*parts[start:]) for start in range(1, len(parts) + 1))
    found = (f for f in folders if any(posixpath.isfile(f / name) for name in names))
    return next((folder / path.name for folder in found), None)


def _from_lock_folder(path: Path, root: Path, lock_folder: str) -> str:
    if not Path(posixpath.normpath(path)).is_relative_to(root):
        raise InvalidValueError(
            f"{posixpath.normpath(path)} is outside the project, and a flake sees nothing else",
            "Put it inside the project or on an index, and make the lock again.",
        )
    return posixpath.relpath(path, root / lock_folder)


def _version_in_file_names(entry: dict[str, Any]) -> str | None:
    """Also refuses a wheel of another package, and a file that its address does not name."""
    pin, version = pin_of(entry, str), None
    tables = [*entry["wheels"], *(entry[key] for key in ("sdist", "archive") if entry.get(key))]
    for table, file in zip(tables, pin.files, strict=True):
        if table.get("name", file.name) != file.name:
            cause = f"the address of {table['name']} does not end in that name"
            raise InvalidValueError(cause, "Put the file in the project, or on another index.")
        if file.is_wheel or file in pin.wheels:
            try:
                name, version, _, _ = parse_wheel_filename(file.name)
            except (InvalidWheelFilename, InvalidVersion):
                cause = f"{file.name} is not named as a wheel is"
                raise InvalidValueError(cause, MAKE_AGAIN) from None
            if name != canonicalize_name(pin.name):
                raise InvalidValueError(f"{file.name} is another package", MAKE_AGAIN)
    with contextlib.suppress(InvalidSdistFilename, InvalidVersion):
        version = version or (parse_sdist_filename(pin.sdist.name)[1] if pin.sdist else None)
    return str(version) if version else None


def python_tags(table: dict[str, Any]) -> set[tuple[int, bool]] | None:
    """The minor version of each of its Linux wheels, and whether later versions accept it too.

    None unless it has such wheels, and all are for particular versions.
    """
    wheels = [w for w in table.get("wheels", ()) if isinstance(w, dict)]
    names = [str(w.get("url") or w.get("path")) for w in wheels]
    tags = [re.search(r"-cp3(\d+)-(\w+)-[^-/]*linux[^-/]*\.whl", name) for name in names]
    if any(re.search(r"-py[\w.]+-none-", name) for name in names):
        return None
    return {(int(tag[1]), tag[2] == "abi3") for tag in tags if tag} or None
