"""Adds a project's indexes to the manifest's."""

import posixpath
from collections.abc import Iterator, Mapping
from typing import Any

from attrs import evolve, frozen

from nixgen.errors import Keys, Problems
from nixgen.manifest.model import Index
from nixgen.manifest.python.origins import PLAIN_INDEX_KEYS, DeclaredSources
from nixgen.manifest.python.pyproject import TomlFile, as_list
from nixgen.manifest.python.requirements import Requirements
from nixgen.manifest.python.uv.settings import Settings
from nixgen.manifest.python.uv.sources import SourceEntry
from nixgen.manifest.python.wheel_folders import index_url, url_of_folder, written_folder
from nixgen.manifest.python.workspace import Member, sibling_of
from nixgen.net import pypi
from nixgen.values.addresses import is_same_url, secret_in, without_login
from nixgen.values.checks import InvalidValueError
from nixgen.values.variables import with_variables


@frozen
class _Written:
    file: TomlFile
    keys: Keys
    table: dict[str, Any]

    def as_index(self, asked: Requirements) -> Index:
        """The lock records the address, so it gets no user and the manifest's variables."""
        url, name = without_login(str(self.table.get("url"))), self.table.get("name")
        if (folder := written_folder(url)) is not None:
            url = url_of_folder(posixpath.normpath(sibling_of(self.file, folder)))
        elif not any(is_same_url(url, one.url) for one in asked.indexes):
            url = with_variables(url, [one.url for one in asked.indexes])
            if secret_in(url):
                raise InvalidValueError(
                    "this address holds a token, which the lock would record",
                    "Add the index to python.indexes, with ${NAME} in place of the token.",
                )
        is_flat = self.table.get("format") == "flat"
        return Index(index_url(url), name=None if name is None else str(name), flat=is_flat)


def add_indexes(
    settings: Settings,
    bound: Mapping[str, tuple[Member, SourceEntry]],
    supply: DeclaredSources,
    asked: Requirements,
    problems: Problems,
    *,
    is_locked: bool,
) -> None:
    """`bound` has the sources that name an index. What the manifest says of a package wins."""
    general = list(_general(settings))
    packages: dict[tuple[str, Keys], tuple[_Written, list[str]]] = {}
    for name, (member, source) in sorted(bound.items()):
        named = (one for file in member.files for one in _listed(file, ("tool", "uv", "index")))
        written = next((i for i in (*named, *general) if i.table.get("name") == source.index), None)
        if written is None:
            cause = f"{name} is to come from the index {source.index}, which is not defined"
            problems.add(source.place, cause, "Add it under [[tool.uv.index]].")
        elif name not in supply.sourced_for_image:
            packages.setdefault((written.file.name, written.keys), (written, []))[1].append(name)

    searched = [one for one in general if one.table.get("default") or not one.table.get("explicit")]
    for written, names in (*packages.values(), *((one, []) for one in searched)):
        try:
            if not is_locked and (unknown := sorted(written.table.keys() - PLAIN_INDEX_KEYS)):
                cause = f"without a uv.lock, nixgen does not follow an index's `{unknown[0]}`"
                raise InvalidValueError(cause, "Run `uv lock`.")
            _add(written, evolve(written.as_index(asked), packages=tuple(names)), supply, asked)
        except InvalidValueError as error:
            problems.found.append(written.file.problem(written.keys, error.cause, error.way_out))


def _add(written: _Written, index: Index, supply: DeclaredSources, asked: Requirements) -> None:
    if supply.indexes.get(index.url.rstrip("/")):
        return
    is_default = written.table.get("default") and not index.packages
    if is_default and (index.flat or written.table.get("explicit")):
        asked.no_index = True
        if written.table.get("explicit"):
            return
    elif is_default and is_same_url(index.url, pypi.public_index()):
        return
    elif is_default:
        asked.default_index = asked.default_index or index.url
        # Only an entry in `indexes` has a name, by which its login is found.
        if index.name is None:
            return
    # uv refuses two indexes of one name.
    is_taken = any(other.name == index.name for other in asked.indexes)
    asked.indexes.append(evolve(index, name=None) if is_taken else index)
    if "://" in index.url and written_folder(index.url) is not None:
        asked.index_places[index.url] = written.file.line(written.keys)


def _general(settings: Settings) -> list[_Written]:
    """In the order in which uv searches them, which ends with the default."""
    file, table = settings.file, settings.table
    found = [
        *_listed(file, (*table, "index")),
        *_listed(file, (*table, "extra-index-url")),
        *_listed(file, (*table, "find-links"), format="flat"),
        *_listed(file, (*table, "index-url"), default=True),
    ]
    return sorted(found, key=lambda one: bool(one.table.get("default")))


def _listed(file: TomlFile, keys: tuple[str, ...], **more: object) -> Iterator[_Written]:
    for number, item in enumerate(as_list(file.at(*keys))):
        table = item if isinstance(item, dict) else {"url": item}
        yield _Written(file, (*keys, number), table | more)
