"""Reading and writing nixgen.lock."""

import re
import tomllib
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import attrs
import cattrs
import tomlkit
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from nixgen.errors import Line, refusal
from nixgen.lock.model import FORMAT_VERSION, Bootstrap, Lock, Source
from nixgen.manifest.text import read_text

FILE_NAME = "nixgen.lock"

_HEADER = "# Written by `nixgen lock`. Commit this file, and do not edit it.\n"
_RESTORE = "Restore it from version control, or delete it and run `nixgen lock` for new pins."


def read_lock(root: Path) -> Lock | None:
    return (
        parse_lock(read_text(root, FILE_NAME), FILE_NAME) if (root / FILE_NAME).exists() else None
    )


def parse_lock(text: str, name: str) -> Lock:
    if mark := re.search(r"^<{7} ", text, re.MULTILINE):
        raise refusal(
            Line(name, text.count("\n", 0, mark.start()) + 1),
            "the lock has a merge conflict",
            f"Take one side (`git checkout --ours {FILE_NAME}`) and run `nixgen lock`.",
        )
    try:
        document = tomllib.loads(text)
        version = document.get("version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise refusal(
                Line(name),
                f"the lock has format {version}; this nixgen reads up to {FORMAT_VERSION}",
                "Upgrade nixgen.",
            )
        return _converter().structure(document, Lock)
    except tomllib.TOMLDecodeError as error:
        raise refusal(Line(name), f"the lock is damaged: {error}", _RESTORE) from None
    except cattrs.BaseValidationError as error:
        cause = f"the lock is damaged: {cattrs.transform_error(error)[0]}"
        raise refusal(Line(name), cause, _RESTORE) from None


def lock_text(lock: Lock) -> str:
    document = _converter().unstructure(lock)
    # A required table ends the file, so that one which was cut short does not read as whole.
    ends = {"version": -1, "bootstrap": 1, "fingerprints": 2}
    return _HEADER + to_toml(dict(sorted(document.items(), key=lambda item: ends.get(item[0], 0))))


def to_toml(document: dict[str, Any]) -> str:
    return tomlkit.dumps(_laid_out(document))


def pinned_bootstrap() -> Bootstrap:
    return _converter().structure(_shipped("bootstrap.toml"), Bootstrap)


def pinned_tools() -> dict[str, tuple[Source, ...]]:
    """The conda packages for each program that nixgen can bring to a host."""
    return _converter().structure(_shipped("tools.toml"), dict[str, tuple[Source, ...]])


def _shipped(name: str) -> dict[str, Any]:
    return tomllib.loads(resources.files(__package__).joinpath(name).read_text("utf-8"))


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
def _converter() -> cattrs.Converter:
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
