"""Checks the package sources and indexes that a pyproject.toml declares.

nixgen follows only those of `python.project`, so the manifest must cover the others. Otherwise a
package of the same name could be taken from another index.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Self

from attrs import frozen
from packaging.markers import InvalidMarker, Marker
from packaging.utils import canonicalize_name

from nixgen.errors import Keys, Problem
from nixgen.manifest.model import Python
from nixgen.manifest.python.interpreter import TargetPython
from nixgen.manifest.python.pyproject import TomlFile, as_list
from nixgen.manifest.python.requirements import Requirements
from nixgen.manifest.python.workspace import Member, applicable_requirements
from nixgen.net import pypi

SOURCES = ("tool", "uv", "sources")
OTHER_TOOLS_INDEXES = (
    ("tool", "poetry", "source"),
    ("tool", "pdm", "source"),
    ("tool", "rye", "sources"),
)
PLAIN_INDEX_KEYS = {
    *("name", "url", "explicit", "default", "format", "publish-url"),
    *("authenticate", "cache-control", "ignore-error-codes"),
}


@frozen(kw_only=True)
class DeclaredSources:
    """The package sources and versions that the manifest and its requirements files decide."""

    target: TargetPython
    extensions: set[str]
    sourced_for_builds: set[str]
    """The packages whose source is decided even when they are build requirements."""
    sourced_for_image: set[str]
    """The packages whose source is decided when they are installed in the image."""
    pinned: set[str]
    indexes: dict[str, bool]
    """For each index URL, whether it is searched for every package."""

    @classmethod
    def of(cls, python: Python, requirements: Requirements, target: TargetPython) -> Self:
        extensions: set[str] = set(map(canonicalize_name, python.extensions))
        on_named_index = {
            canonicalize_name(name) for index in requirements.indexes for name in index.packages
        }
        entries = (*requirements.packages, *requirements.constraints, *requirements.overrides)
        applicable = applicable_requirements((entry.text for entry in entries), target)
        listed = [(canonicalize_name(req.name), req) for req in applicable]
        excluded_or_url = {
            *map(canonicalize_name, python.exclude),
            *(n for n, req in listed if req.url),
        }
        exact = {
            name
            for name, req in listed
            if any(c.operator in ("==", "===") and "*" not in c.version for c in req.specifier)
        }
        locked_elsewhere = {
            n for n, one in requirements.locked.items() if not one.pin.is_from_an_index
        }
        indexes = {_normalized_url(index.url): not index.packages for index in requirements.indexes}
        return cls(
            target=target,
            extensions=extensions,
            sourced_for_builds=extensions | on_named_index | locked_elsewhere,
            sourced_for_image=extensions | on_named_index | excluded_or_url,
            pinned=extensions | excluded_or_url | exact,
            indexes=indexes
            | (
                {_normalized_url(requirements.default_index): True}
                if requirements.default_index
                else {}
            ),
        )

    def serves_all_packages(self, url: object) -> bool:
        return self.indexes.get(_normalized_url(url)) or _is_pypi(url)

    def has_index(self, url: object) -> bool:
        return _normalized_url(url) in self.indexes or _is_pypi(url)


def source_problems(
    member: Member,
    supply: DeclaredSources,
    *,
    requires: set[str] | None,
    builds_with: set[str],
    extras: Sequence[str],
    with_indexes: bool = True,
) -> Iterator[Problem]:
    """Reports the `[tool.uv.sources]` entries that apply but that the manifest does not cover.

    `requires` is None if the package's dependencies are unknown.
    """
    if member.workspace_root.at("tool", "uv", "no-sources") is True:
        return
    entries = {
        canonicalize_name(key): (file, key)
        for file in reversed(member.files)
        for key in file.table(*SOURCES)
    }
    urls = {
        str(index.get("name")): index.get("url")
        for file in reversed(member.files)
        for index in _tables(file.at("tool", "uv", "index"))
    }
    for name, (file, key) in entries.items():
        in_image = (requires is None or name in requires) and name not in supply.sourced_for_image
        in_build = name in builds_with and name not in supply.sourced_for_builds
        if name == member.name or not (in_image or in_build):
            continue
        for source in _tables(file.at(*SOURCES, key)):
            if not _applies(source, supply.target, extras):
                continue
            if "index" not in source:
                way_out = f"Add [python.extensions.{name}] to nixgen.toml, with this source"
                exported = ", or name what `uv export` writes in python.requirements"
                way_out += "." if in_build else f"{exported}."
            elif with_indexes and not supply.serves_all_packages(urls.get(str(source["index"]))):
                way_out = f'Add that index to python.indexes, with packages = ["{name}"].'
            else:
                continue
            cause = f"nixgen does not follow this, and would take {name} from another place"
            yield file.problem((*SOURCES, key), cause, way_out)
            break


def uv_index_problems(
    file: TomlFile, keys: tuple[str, ...], supply: DeclaredSources
) -> Iterator[Problem]:
    """Checks uv's `index`, `index-url`, `extra-index-url` or `find-links` setting."""
    for number, index in enumerate(as_list(file.at(*keys))):
        table = index if isinstance(index, dict) else {"url": index}
        # An explicit index is used only by the sources that name it.
        is_unused = table.get("explicit") and not table.get("default")
        if not supply.has_index(table.get("url")):
            yield from [] if is_unused else [_unknown_index(file, (*keys, number))]
        else:
            for key in sorted(table.keys() - PLAIN_INDEX_KEYS):
                cause = "nixgen does not follow this setting of an index"
                yield file.problem((*keys, number, key), cause, "Remove it, and pin the versions.")


def other_index_problems(file: TomlFile, supply: DeclaredSources) -> Iterator[Problem]:
    for keys in OTHER_TOOLS_INDEXES:
        for number, index in enumerate(_tables(file.at(*keys))):
            # Poetry's entry for PyPI has no address.
            if "url" in index and not supply.has_index(index["url"]):
                yield _unknown_index(file, (*keys, number))


def _unknown_index(file: TomlFile, keys: Keys) -> Problem:
    cause = "nixgen does not ask this index, and would take its packages from another"
    return file.problem(keys, cause, "Add its address to python.indexes.")


def _applies(source: dict[str, Any], target: TargetPython, extras: Sequence[str]) -> bool:
    chosen = set(map(canonicalize_name, extras))
    if "group" in source or (
        "extra" in source and canonicalize_name(str(source["extra"])) not in chosen
    ):
        return False
    try:
        return "marker" not in source or target.matches(Marker(str(source["marker"])), extras)
    except InvalidMarker:
        return True


def _tables(value: object) -> list[dict[str, Any]]:
    return [item if isinstance(item, dict) else {} for item in as_list(value)]


def _is_pypi(url: object) -> bool:
    return _normalized_url(url) == _normalized_url(pypi.public_index())


def _normalized_url(url: object) -> str:
    return str(url).rstrip("/")
