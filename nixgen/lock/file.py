"""Reading and writing nixgen.lock."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import attrs
import cattrs
import tomlkit
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from nixgen.lock.model import FORMAT_VERSION, Lock, Source
from nixgen.lock.stored import MOST_MEGABYTES, StoredFile
from nixgen.manifest.text import read_text

FILE_NAME = "nixgen.lock"

_HEADER = "# Written by `nixgen lock`. Commit this file, and do not edit it.\n"
_STORED = StoredFile("the lock", FORMAT_VERSION, "nixgen lock")


def read_lock(root: Path, name: str = FILE_NAME) -> Lock | None:
    if not (root / name).exists():
        return None
    return parse_lock(read_text(root, name, MOST_MEGABYTES), name)


def parse_lock(text: str, name: str) -> Lock:
    lock = _STORED.parse(text, name, Lock, converter())
    if missing := next(_missing_entries(lock), None):
        raise _STORED.damage(name, f"it names {missing}, but has no entry for it")
    return lock


def _missing_entries(lock: Lock) -> Iterator[str]:
    """As when two locks were merged by hand."""
    yield from (key for keys in lock.prefixes.values() for key in keys if key not in lock.conda)
    links = (link for library in lock.libraries.values() for link in library.build.links)
    yield from (link for link in links if link not in lock.libraries)
    packages = lock.python.packages if lock.python else {}
    pins = {package.pin for package in lock.python or ()}
    yield from (pin for one in lock.python or () for pin in one.build_requires if pin not in pins)
    yield from (name for one in packages.values() for name in one.depends if name not in packages)
    yield from (name for one in lock.image.layers for name in one.python if name not in packages)


def lock_text(lock: Lock) -> str:
    document = converter().unstructure(lock)
    # A required table ends the file, so that one which was cut short does not read as whole.
    ends = {"version": -1, "bootstrap": 1, "fingerprints": 2}
    return _HEADER + to_toml(dict(sorted(document.items(), key=lambda item: ends.get(item[0], 0))))


def to_toml(document: dict[str, Any]) -> str:
    return tomlkit.dumps(_laid_out(document))


def _laid_out(value: Any) -> Any:
    """Sources on one line and long lists on many, so that a changed pin is a small diff."""
    if isinstance(value, dict):
        if "sha256" in value and set(value) <= set(attrs.fields_dict(Source)):
            inline = tomlkit.inline_table()
            inline.update(value)
            return inline
        return {key: _laid_out(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_laid_out(item) for item in value]
        if items and type(items[0]) is dict:
            return items
        array = tomlkit.array()
        array.extend(items)
        return array.multiline(len(array.as_string()) > 80)
    return value


@cache
def converter() -> cattrs.Converter:
    converter = cattrs.Converter(omit_if_default=True)

    def renames(model: Any) -> dict[str, Any]:
        return {f.name: override(rename=f.name.replace("_", "-")) for f in attrs.fields(model)}

    converter.register_structure_hook_func(lambda kind: kind is object, lambda value, _: value)
    converter.register_structure_hook_factory(
        attrs.has, lambda model: make_dict_structure_fn(model, converter, **renames(model))
    )
    converter.register_unstructure_hook_factory(
        attrs.has,
        lambda model: make_dict_unstructure_fn(
            model, converter, _cattrs_omit_if_default=True, **renames(model)
        ),
    )
    return converter
