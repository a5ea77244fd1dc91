"""The Python packages that conda packages provide, as their own metadata states them."""

import json
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cattrs
from attrs import frozen
from packaging.metadata import parse_email
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from nixgen.host import console
from nixgen.host.files import cache_folder, replace_files
from nixgen.lock.model import CondaPackage, PythonPackage
from nixgen.net.download import download
from nixgen.resolve.conda.archives import read_files
from nixgen.resolve.sources.remote import Sources

_AT_ONCE = 8
_PATTERNS = ("*.dist-info/METADATA", "*.egg-info/PKG-INFO", "*.egg-info", "*.egg/EGG-INFO/PKG-INFO")
# Deeper ones belong to vendored copies.
_INSTALLED = re.compile(
    r"(lib/python[^/]*/)?site-packages/[^/]+(/(EGG-INFO/)?(METADATA|PKG-INFO))?"
)


@frozen
class _Metadata:
    name: str
    version: str
    extras: tuple[str, ...]
    requires: tuple[str, ...]


@frozen
class Provided:
    package: PythonPackage
    extras: tuple[str, ...]
    requires: tuple[str, ...]
    """Only what its extras add. For the rest, the conda package's dependencies are the truth."""


def provided_by(packages: Iterable[CondaPackage], sources: Sources) -> dict[str, Provided]:
    """By name. It downloads the packages, which the build then takes from the cache."""
    candidates = [p for p in packages if {"python", "python_abi"} & {*p.depends}]
    with console.working("Reading conda-forge's Python packages"):
        pool = ThreadPoolExecutor(_AT_ONCE)
        try:
            found = list(pool.map(lambda package: _metadata_in(package, sources), candidates))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
    return {
        one.name: Provided(
            PythonPackage(
                name=one.name, version=one.version, license=package.license, conda=package.name
            ),
            one.extras,
            one.requires,
        )
        for package, listed in zip(candidates, found, strict=True)
        for one in listed
    }


def _metadata_in(package: CondaPackage, sources: Sources) -> list[_Metadata]:
    cached = cache_folder("conda-metadata") / package.sha256
    if not cached.exists():
        archive = download(
            package.url, package.sha256, offline=sources.offline, quiet=True, logins=sources.logins
        )
        read = cattrs.unstructure(list(_read(archive, package)))
        replace_files({cached: json.dumps(read).encode()})
    return cattrs.structure(json.loads(cached.read_bytes()), list[_Metadata])


def _read(archive: Path, package: CondaPackage) -> Iterator[_Metadata]:
    for path, content in sorted(read_files(archive, *_PATTERNS).items()):
        fields, _ = parse_email(content.decode(errors="replace"))
        name = fields.get("name", "")
        if _INSTALLED.fullmatch(path) and re.fullmatch(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", name):
            yield _Metadata(
                canonicalize_name(name),
                _first_valid(fields.get("version", ""), package.version),
                tuple(fields.get("provides_extra", ())),
                tuple(filter(_is_for_an_extra, fields.get("requires_dist", ()))),
            )


def _first_valid(*versions: str) -> str:
    for version in versions:
        try:
            return str(Version(version))
        except InvalidVersion:
            continue
    return "0"


def _is_for_an_extra(text: str) -> bool:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        return False
    # uv takes an address only from the project itself.
    return not requirement.url and bool(re.search(r"\bextra ==", str(requirement.marker)))
