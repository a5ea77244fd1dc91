"""Asks uv which packages a uv.lock has for a choice of extras and groups."""

import contextlib
import hashlib
import json
import posixpath
import re
import tempfile
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from attrs import evolve
from packaging.markers import Marker
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from nixgen.errors import Line, refusal
from nixgen.host.files import cache_folder, cache_root, replace_files
from nixgen.manifest.python.interpreter import TargetPython
from nixgen.manifest.python.local_requirements import path_in_file_url
from nixgen.manifest.python.locked import LockedPackage, locked_packages
from nixgen.manifest.python.pyproject import TomlFile, as_list
from nixgen.manifest.python.uv.choice import PLACE, Choice, group_names
from nixgen.manifest.python.uv.lock_file import WAY_OUT, UvLock
from nixgen.manifest.python.workspace import Member
from nixgen.values.addresses import without_login, without_secrets

_UPDATE_HINT = "`uv lock --upgrade-package {name}` gives it another version."
_NO_HASH = "0" * 64
_FILE_WITHOUT_HASH = re.compile(r"^(\s*(?:sdist = )?\{ (?![^\n]*\bhash =))(?=url|path)", re.M)
_ENTRY = re.compile(r"^(?:-e )?(\S+?)(?:==\S+| @ \S+)?(?: ; (.*))?((?:\n +#.*)*)$", re.MULTILINE)


def selected_packages(
    lock: UvLock, member: Member, choice: Choice, excluded: Sequence[str], target: TargetPython
) -> list[LockedPackage]:
    """What `uv sync --frozen` would install in the image, the project itself included."""
    _check_environments(lock, target)
    options = [
        *(f"--extra={name}" for name in sorted(choice.extras)),
        *(f"--group={name}" for name in sorted(choice.groups)),
        *(f"--prune={name}" for name in sorted(excluded)),
        *(f"--preview-features={name}" for name in lock.preview_features),
    ]
    pylock, listing = _exported(lock, member, options)
    packages = locked_packages(pylock, Line(lock.name), target.matches, _UPDATE_HINT)
    needs: dict[str, set[str]] = defaultdict(set)
    for dependant, name in _edges(listing, packages, lock, target):
        needs[dependant].add(name)
    stated = {
        package["name"]: package.get("metadata", {}).get("requires-dist", ())
        for package in lock.local_packages.values()
        if "lock-without-metadata" not in lock.preview_features
    }
    return [
        evolve(
            package,
            depends=tuple(sorted(needs[package.name] - {package.name})),
            stated=tuple((one["name"], one.get("specifier")) for one in stated[package.name])
            if package.folder and package.name in stated
            else None,
        )
        for package in packages
    ]


def _check_environments(lock: UvLock, target: TargetPython) -> None:
    markers = as_list(lock.header.at("supported-markers"))
    with contextlib.suppress(ValueError):
        if markers and not any(target.matches(Marker(str(marker))) for marker in markers):
            raise refusal(
                lock.header.line(("supported-markers",)),
                f"this lock is not for Python {target.version} on {target.platform.system}",
                f"Set python.version, or add that to tool.uv.environments. {WAY_OUT}",
            )


def _edges(
    listing: str, packages: Sequence[LockedPackage], lock: UvLock, target: TargetPython
) -> Iterator[tuple[str, str]]:
    """Each dependant with its dependency. Only the requirements.txt format has those."""
    names = {package.name: package.name for package in packages}
    for package in packages:
        for path in filter(None, [package.folder, *(file.path for file in package.pin.files)]):
            relative = posixpath.relpath(path, lock.folder or ".")
            names[relative if relative.startswith(".") else f"./{relative}"] = package.name
    for written, marker, comments in _ENTRY.findall(listing):
        if written in names and (not marker or target.matches(Marker(marker))):
            dependants = re.findall(r"#(?: via| +) ([\w.-]+)", comments)
            yield from ((dependant, names[written]) for dependant in dependants)


def _exported(lock: UvLock, member: Member, options: list[str]) -> tuple[dict[str, Any], str]:
    """Cached where that is possible, since every command on every rank asks."""
    text, projects = "".join(lock.parts), dict(_bare_projects(member))
    if member.own is not member.workspace_root:
        options = [*options, f"--package={member.name}"]
    program = Path(find_uv_bin()).stat()
    key = repr((text, projects, options, program.st_size, program.st_mtime_ns))
    cached = cache_root() / "uv" / f"export-{hashlib.sha256(key.encode()).hexdigest()}.json"
    with contextlib.suppress(OSError, ValueError):
        pylock, listing = json.loads(cached.read_bytes())
        return pylock, listing

    with tempfile.TemporaryDirectory() as scratch:
        # For a pylock.toml, uv would download each file that has no hash.
        hashed = _FILE_WITHOUT_HASH.sub(rf'\1hash = "sha256:{_NO_HASH}", ', text)
        replace_files(
            {
                Path(scratch, name): one.encode()
                for name, one in (projects | {"uv.lock": hashed}).items()
            }
        )
        document = _export(Path(scratch), lock, "--format=pylock.toml", *options)
        pylock = tomllib.loads(document.replace(f'sha256 = "{_NO_HASH}"', ""))
        _restore_paths(pylock, Path(scratch).resolve())
        listing = _export(Path(scratch), lock, "--no-hashes", *options)
    with contextlib.suppress(OSError):
        # Private, as an address in the lock may hold a token.
        cache_folder("uv").chmod(0o700)
        replace_files({cached: json.dumps([pylock, listing], default=str).encode()})
    return pylock, listing


def _restore_paths(pylock: dict[str, Any], scratch: Path) -> None:
    """uv gives the files of a local index as URLs, here in the scratch folder."""
    for package in pylock.get("packages", ()):
        for file in (*package.get("wheels", ()), package.get("sdist", {})):
            if file.get("url", "").startswith("file:"):
                file["path"] = posixpath.relpath(path_in_file_url(file.pop("url")), scratch)
                package.pop("index", None)


def _export(folder: Path, lock: UvLock, *options: str) -> str:
    from nixgen.net.uv_process import run_uv_offline

    result = run_uv_offline(
        folder, ["export", "--frozen", "--no-header", "--no-default-groups", *options]
    )
    if result.returncode:
        report = without_secrets(result.stderr.strip().removeprefix("error: "))
        if "Failed to parse" in report or "unsupported schema" in report:
            raise lock.unreadable(report)
        way_out = f"If it is out of date, run `uv lock`. Else correct {'.'.join(PLACE)}."
        raise refusal(PLACE, f"uv cannot take this from {lock.name}:\n{report}", way_out)
    return without_login(result.stdout)


def _bare_projects(member: Member) -> Iterator[tuple[str, str]]:
    """Just enough of each pyproject.toml for uv to find its place in the lock."""

    def bare(file: TomlFile, members: list[str] | None) -> str:
        document: dict[str, Any] = {"dependency-groups": dict.fromkeys(group_names(file), ())}
        if name := file.at("project", "name"):
            document["project"] = {"name": canonicalize_name(str(name)), "version": "0"}
        if members is not None:
            document["tool"] = {"uv": {"workspace": {"members": members}}}
        return tomlkit.dumps(document)

    is_root = member.own is member.workspace_root
    yield "pyproject.toml", bare(member.workspace_root, [] if is_root else ["member"])
    if not is_root:
        yield "member/pyproject.toml", bare(member.own, None)
