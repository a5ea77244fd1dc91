"""Finds conda packages that are meant to be imported, as the image's Python cannot see them."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from attrs import frozen
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from nixgen.errors import Keys, Problem
from nixgen.lock.model import CondaPackage, Prefix
from nixgen.lock.roles import PrefixId, Role, library_owner, python_owner
from nixgen.manifest.model import Manifest
from nixgen.net.download import download
from nixgen.resolve.conda.archives import read_files
from nixgen.resolve.conda.solver import name_of

# A library often comes with a command, so its files cannot tell a tool from one.
_TOOLS = """
    ansible ansible-core awscli azure-cli conan conda dvc git-filter-repo glances google-cloud-sdk
    gpustat gsutil httpie lldb magic-wormhole mamba mercurial meson nvitop pre-commit pre_commit
    ranger-fm s3cmd scons snakemake subversion supervisor yq
"""
_FOR_THE_IMAGE = "python.packages"


@frozen
class _Listed:
    """One spec in a list of conda packages."""

    keys: Keys
    spec: str
    prefix: PrefixId
    belongs_in: str
    importable: Collection[str]


@frozen
class _Contents:
    modules: list[str]
    is_empty: bool


def misplaced_libraries(
    manifest: Manifest,
    prefixes: Sequence[Prefix],
    python_packages: Collection[str],
    *,
    offline: bool,
    locked_before: Collection[CondaPackage],
) -> Iterator[Problem]:
    """Allows one that is also among `python_packages`: the conda copy is then for a tool."""
    for listed in _listed(manifest, python_packages) if manifest.python else ():
        members = {p.name: p for one in prefixes if one.id == listed.prefix for p in one.packages}
        package = members.get(name_of(listed.spec))
        if package is None or "python" not in members or (offline and package in locked_before):
            continue
        name = _library_in(package, members, offline)
        if name and name not in listed.importable:
            way_out = f'Move it to {listed.belongs_in}, as "{name}" or whatever PyPI calls it.'
            if listed.belongs_in == _FOR_THE_IMAGE:
                way_out = f'Move it to python.conda, or to {listed.belongs_in} as "{name}".'
            way_out += " Its commands come with it. If a tool here needs it, list it in both."
            if (native := f"lib{package.name}") in members:
                way_out += f" For its C library alone, write {native}."
            cause = f"{package.name} is a Python library, and Python cannot import it from here"
            yield Problem(listed.keys, cause, way_out)


def _listed(manifest: Manifest, in_image: Collection[str]) -> Iterator[_Listed]:
    def each(
        keys: Keys, specs: Sequence[str], prefix: PrefixId, place: str, known: Collection[str]
    ) -> Iterator[_Listed]:
        return (_Listed((*keys, n), spec, prefix, place, known) for n, spec in enumerate(specs))

    place = _FOR_THE_IMAGE
    yield from each(
        ("system", "packages"), manifest.system.packages, PrefixId(Role.TOOLS), place, in_image
    )
    for name, library in manifest.libraries.items():
        specs, keys = library.depends, (*manifest.keys_of(name), "depends")
        yield from each(keys, specs, PrefixId(Role.DEPENDS, library_owner(name)), place, in_image)
    # A library's `build-packages` are spared: its build has no Python but the one that they bring.
    for written, table in manifest.extensions.items():
        keys, name = ("python", "extensions", written), canonicalize_name(written)
        yield from each(
            (*keys, "depends"),
            table.depends,
            PrefixId(Role.DEPENDS, python_owner(name)),
            place,
            in_image,
        )
        required = {canonicalize_name(Requirement(text).name) for text in table.build_requires}
        yield from each(
            (*keys, "build-packages"),
            table.build_packages,
            PrefixId(Role.BUILD, python_owner(name)),
            "`build-requires`",
            required,
        )


def _library_in(
    package: CondaPackage, members: Mapping[str, CondaPackage], offline: bool
) -> str | None:
    """The name on Python indexes of the library that `package` is, or stands for."""
    if package.name in _TOOLS.split():
        return None
    stem = package.name.partition("-")[0]
    # As py-opencv is to opencv, and matplotlib-base to matplotlib.
    parts = [members[n] for n in package.depends if stem in n.split("-") and n in members]
    parts = [part for part in parts if "python" in part.depends]
    if "python" not in package.depends and not parts:
        return None
    contents = _read_contents(download(package.url, package.sha256, offline=offline))
    if contents.is_empty:
        return next(filter(None, (_library_in(part, members, offline) for part in parts)), None)
    if not contents.modules:
        return None
    described = (re.match(r"([^/-]+)-[^/]*\.(dist|egg)-info", path) for path in contents.modules)
    return canonicalize_name(next((found[1] for found in described if found), package.name))


def _read_contents(archive: Path) -> _Contents:
    info = read_files(archive, "info/files", "info/paths.json")
    paths = info.get("info/files", b"").decode().splitlines()
    paths += [
        entry["_path"] for entry in json.loads(info.get("info/paths.json", "{}")).get("paths", ())
    ]
    modules = (re.match(r"(?:lib/python[^/]*/)?site-packages/(.*)", path) for path in paths)
    return _Contents([found[1] for found in modules if found], is_empty=not paths)
