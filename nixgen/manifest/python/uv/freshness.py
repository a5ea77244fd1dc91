"""Asks uv whether a uv.lock is up to date, in a copy that needs no network and no build."""

import contextlib
import os
import posixpath
import re
import shlex
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import tomlkit
from packaging.utils import canonicalize_name

from nixgen.errors import Line, refusal
from nixgen.host.files import replace_files
from nixgen.manifest.project import Project
from nixgen.manifest.python import uv_keys
from nixgen.manifest.python.interpreter import DEFAULT_PYTHON, newest_allowed_release
from nixgen.manifest.python.local_requirements import path_in_file_url
from nixgen.manifest.python.pyproject import TomlFile, as_list
from nixgen.manifest.python.requirements import pyproject_of
from nixgen.manifest.python.uv.lock_file import WAY_OUT, UvLock, folder_of
from nixgen.manifest.python.wheel_folders import written_folder
from nixgen.manifest.python.workspace import Member, member_folders, sibling_of
from nixgen.net import pypi
from nixgen.net.uv_process import run_uv_offline
from nixgen.net.uv_settings import users_settings
from nixgen.values.addresses import is_same_url, without_secrets

# uv insists on an interpreter that the project allows, though it only asks for its version.
_AS_VERSION = """\
import platform, sys
version = sys.argv.pop(1)
platform.python_version = lambda: version
platform.python_version_tuple = lambda: tuple(version.split("."))
exec(sys.argv[sys.argv.index("-c", 1) + 1])
"""
_REGISTRY = re.compile(r'^source = \{ registry = "([^"]+://[^"]+)"', re.MULTILINE)
_DIFFERENCE = re.compile(
    r"(?:Resolving despite|Ignoring) existing lockfile(?:: | due to )(.{,300}$)?|is out-of-date",
    re.M,
)
_FILE_URL = re.compile(r'\{ url = "([^"]+)"')
_LOCAL_INDEX = re.compile(r'\bindex = "(file://[^"]*)"')
_FOR_THE_USERS_UV = ("required-version", "upgrade", "upgrade-package")
# How long after a day's start in UTC that day ends, in the first time zone and in the last.
_END_OF_DAY = (timedelta(hours=10), timedelta(hours=36))
# The others among a lock's options have the name of their setting.
_SETTING_OF_OPTION = {
    "exclude-newer-span": "exclude-newer",
    "prerelease-mode": "prerelease",
    "resolution-mode": "resolution",
}


def check_uv_lock(project: Project) -> None:
    """Raises if the uv.lock of `python.project` does not fit its pyproject.toml files."""
    python, root = project.manifest.python, project.root
    if not (python and python.project):
        return
    member = Member.read(root, pyproject_of(python.project.path))
    if not (lock := UvLock.of(root, member)):
        return
    version = newest_allowed_release(python.version or DEFAULT_PYTHON, lock.header)
    with tempfile.TemporaryDirectory() as scratch:
        # As deep as the project, since a source may lie above it.
        copy = Path(scratch, "copy", *root.parts[1:])
        files = _copied_files(root, member, lock)
        indexes = _local_indexes(files)
        files[lock.name] = _with_indexes_in(copy, indexes, lock, files[lock.name])
        replace_files(
            {Path(os.path.normpath(copy / n)): text.encode() for n, text in files.items()}
        )
        _link(root, copy, _local_files(lock), indexes)
        interpreter = Path(scratch, "python")
        start = shlex.join([sys.executable, "-I", "-B", "-c", _AS_VERSION, version])
        interpreter.write_text(f'#!/bin/sh\nexec {start} "$@"\n', "utf-8")
        interpreter.chmod(0o700)
        mirrors = (f"--index={url}" for url in sorted(set(_mirrors_of_pypi(lock))))
        result = run_uv_offline(
            copy / lock.folder,
            ["lock", "--check", "--verbose", f"--python={interpreter}", *mirrors],
        )
    if result.returncode:
        report = without_secrets(result.stderr.replace(str(copy), "."))
        raise refusal(Line(lock.name), _cause(report, result.returncode, member), WAY_OUT)


def _cause(report: str, status: int, member: Member) -> str:
    """uv fails in several ways once it finds a difference, as it then tries to lock again."""
    difference = _DIFFERENCE.search(report)
    if difference or status == 1:
        reason = f":\n{difference[1]}" if difference and difference[1] else ""
        return f"this is out of date with {member.workspace_root.name} or its members{reason}"
    error = report[report.find("\nerror: ") + 1 :].strip()
    return f"uv cannot tell whether this is up to date:\n{error}"


def _copied_files(root: Path, member: Member, lock: UvLock) -> dict[str, str]:
    def document_of(name: str) -> dict[str, Any]:
        document = TomlFile.read(root, name).document if (root / name).is_file() else {}
        for table in (document, TomlFile(name, "", document).table("tool", "uv")):
            for key in _FOR_THE_USERS_UV:
                table.pop(key, None)
            _take_times_of_lock(table, lock)
            # One preview feature would check the layout of the copy. Only the lock's own apply.
            if table.pop("preview", None) or "preview-features" in table:
                table["preview-features"] = lock.preview_features
        return document

    names = [member.workspace_root.name, *map(pyproject_of, member_folders(root, member))]
    documents, parts = {name: document_of(name) for name in names}, list(lock.parts)
    described = {
        one.get("name") for one in as_list(lock.header.at("manifest", "dependency-metadata"))
    }
    for number, package in lock.local_packages.items():
        if (folder := folder_of(package)) and not posixpath.isabs(folder):
            name = pyproject_of(posixpath.join(lock.folder, folder))
            document = documents[name] = document_of(name)
            if package["name"] not in described and _needs_a_build(document):
                bare = _without_requirements(package, document, exists=bool(document))
                parts[number] = tomlkit.dumps({"package": [bare]})
    if (root / (settings := sibling_of(member.workspace_root, "uv.toml"))).is_file():
        documents[settings] = document_of(settings)
    projects = [documents[name]["project"] for name in names if "project" in documents[name]]
    if projects and not any("requires-python" in project for project in projects):
        # uv then took the version of its author's Python, which need not be the image's.
        projects[0]["requires-python"] = lock.header.at("requires-python") or ""
    stated = {*member.workspace_root.table("tool", "uv"), *documents.get(settings, ())}
    parts[0] = _without_personal_options(lock.header, stated)
    files = {name: tomlkit.dumps(document) for name, document in documents.items()}
    return files | {lock.name: "".join(parts)}


def _take_times_of_lock(settings: dict[str, Any], lock: UvLock) -> None:
    """uv took a bare date for the end of that day where its author lives."""

    def as_locked(written: object, locked: object) -> object:
        with contextlib.suppress(ValueError, TypeError):
            start = datetime.combine(date.fromisoformat(str(written)), time(), UTC)
            if _END_OF_DAY[0] <= datetime.fromisoformat(str(locked)) - start <= _END_OF_DAY[1]:
                return locked
        return written

    if (key := "exclude-newer") in settings:
        settings[key] = as_locked(settings[key], lock.header.at("options", key))
    if isinstance(by_package := settings.get(key := "exclude-newer-package"), dict):
        for name, written in by_package.items():
            locked = lock.header.at("options", key, canonicalize_name(name))
            by_package[name] = as_locked(written, locked)


def _local_indexes(files: dict[str, str]) -> set[str]:
    """The folders that these settings name as indexes, relative to the manifest's."""
    folders = set()
    for name in (name for name in files if name.endswith(".toml")):
        file = TomlFile(name, "", tomllib.loads(files[name]))
        table = () if name.endswith("uv.toml") else ("tool", "uv")
        for index in (one for key in uv_keys.INDEXES for one in as_list(file.at(*table, key))):
            folder = written_folder(str(index.get("url") if isinstance(index, dict) else index))
            if folder and not posixpath.isabs(folder):
                folders.add(posixpath.normpath(sibling_of(file, folder)))
    return folders


def _with_indexes_in(copy: Path, folders: set[str], lock: UvLock, text: str) -> str:
    """For a source's local index, a lock has the absolute path in its author's checkout."""

    def ending(folder: str) -> tuple[str, ...]:
        relative = Path(os.path.relpath(copy / folder, copy / lock.folder))
        return tuple(part for part in relative.parts if part != "..")

    def moved(found: re.Match[str]) -> str:
        parts = Path(path_in_file_url(found[1])).parts
        for folder in sorted(folders, key=lambda one: (-len(ending(one)), one)):
            if parts[len(parts) - len(ending(folder)) :] == ending(folder):
                return f'index = "{Path(os.path.normpath(copy / folder)).as_uri()}"'
        return found[0]

    return _LOCAL_INDEX.sub(moved, text)


def _link(root: Path, copy: Path, files: set[str], folders: set[str]) -> None:
    """Makes every folder before any link, so that nothing is made in the project through one."""
    folders = {name for name in folders if name.split("/").count("..") < len(root.parts)}
    for name in {*folders, *map(posixpath.dirname, files)}:
        with contextlib.suppress(FileExistsError, NotADirectoryError):
            Path(os.path.normpath(copy / name)).mkdir(parents=True)
    listed = (f"{name}/{file.name}" for name in folders for file in (root / name).glob("[!.]*"))
    for name in {*files, *listed}:
        with contextlib.suppress(FileExistsError):
            Path(os.path.normpath(copy / name)).symlink_to(root / name)


def _without_personal_options(header: TomlFile, stated: set[str]) -> str:
    """A lock also records its author's own settings, which uv would take to have been removed."""
    options = header.table("options").items()
    kept = {key: value for key, value in options if _SETTING_OF_OPTION.get(key, key) in stated}
    return tomlkit.dumps(header.document | {"options": kept})


def _needs_a_build(document: dict[str, Any]) -> bool:
    file = TomlFile("", "", document)
    dynamic = as_list(file.at("project", "dynamic"))
    lists = ("dependencies", "optional-dependencies")
    return file.at("project") is None or any(key in dynamic for key in lists)


def _without_requirements(
    package: dict[str, Any], document: dict[str, Any], *, exists: bool
) -> dict[str, Any]:
    """Takes what only a build can tell out of `document`, and returns the lock's entry less that.

    nixgen compares those requirements itself, when it reads a package that the image has. A folder
    that is absent, such as a submodule that is not checked out, is taken at the lock's word.
    """
    version, metadata = package.get("version", "0"), package.get("metadata", {})
    extras = dict.fromkeys(metadata.get("provides-extras", ()), ())
    document["project"] = {"name": package["name"], "version": version}
    document["project"]["optional-dependencies"] = extras
    settings = document.setdefault("tool", {}).setdefault("uv", {})
    settings["package"] = "virtual" not in package["source"]
    kept: dict[str, Any] = {"provides-extras": list(extras)} if extras else {}
    if groups := metadata.get("requires-dev"):
        bare = dict.fromkeys(groups, ())
        kept["requires-dev"] = groups if exists else bare
        document |= {} if exists else {"dependency-groups": bare}
    return package | {"version": version, "metadata": kept}


def _local_files(lock: UvLock) -> set[str]:
    paths = (package["source"].get("path") for package in lock.local_packages.values())
    relative = (path for path in paths if path and not posixpath.isabs(path))
    return {posixpath.normpath(posixpath.join(lock.folder, path)) for path in relative}


def _mirrors_of_pypi(lock: UvLock) -> Iterator[str]:
    """The lock names its author's mirror, which uv would take for an index that was removed."""
    users = [index.url for index in users_settings().indexes if index.is_default]
    for part in lock.parts[1:]:
        if (found := _REGISTRY.search(part)) and not is_same_url(found[1], pypi.public_index()):
            file = _FILE_URL.search(part, found.end())
            is_like_pypi = file and pypi.FILE.fullmatch(file[1])
            if is_like_pypi or any(is_same_url(found[1], url) for url in users):
                yield found[1]
