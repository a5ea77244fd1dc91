"""The TOML files that nixgen writes itself, and that git or a full disk may have damaged since."""

import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import attrs
import cattrs
from attrs import frozen
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from nixgen.errors import InputError, Line, refusal

MOST_MEGABYTES = 64


@frozen
class StoredFile:
    noun: str
    newest_format: int
    command: str
    """The command that writes the file."""

    def document(self, text: str, name: str) -> dict[str, Any]:
        if mark := re.search(r"^<{7} ", text, re.MULTILINE):
            raise refusal(
                Line(name, text.count("\n", 0, mark.start()) + 1),
                f"{self.noun} has a merge conflict",
                f"Take one side (`git checkout --ours {name}`) and run `{self.command}`.",
            )
        with self.reporting_damage(name):
            document = tomllib.loads(text)
        version = document.get("version")
        if isinstance(version, int) and version > self.newest_format:
            cause = f"has format {version}; this nixgen reads up to {self.newest_format}"
            raise refusal(Line(name), f"{self.noun} {cause}", "Upgrade nixgen.")
        return document

    @contextmanager
    def reporting_damage(self, name: str) -> Iterator[None]:
        try:
            yield
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise self._damage(name, str(error)) from None
        except cattrs.BaseValidationError as error:
            raise self._damage(name, cattrs.transform_error(error)[0]) from None
        except KeyError as error:
            raise self._damage(name, f"it has no entry for {error.args[0]}") from None

    def _damage(self, name: str, detail: str) -> InputError:
        way_out = f"Restore it from version control, or delete it and run `{self.command}`."
        return refusal(Line(name), f"{self.noun} is damaged: {detail}", way_out)


@cache
def converter() -> cattrs.Converter:
    """Between attrs classes and TOML values, with dashes in keys and no defaults written."""
    converter = cattrs.Converter(omit_if_default=True)

    def renames(model: Any) -> dict[str, Any]:
        return {f.name: override(rename=f.name.replace("_", "-")) for f in attrs.fields(model)}

    def in_field_order(model: Any) -> Callable[[Any], dict[str, Any]]:
        """cattrs would put the optional keys last."""
        keys = [field.name.replace("_", "-") for field in attrs.fields(model)]
        as_table = make_dict_unstructure_fn(
            model, converter, _cattrs_omit_if_default=True, **renames(model)
        )
        return lambda value: dict(sorted(as_table(value).items(), key=lambda i: keys.index(i[0])))

    converter.register_structure_hook_func(lambda kind: kind is object, lambda value, _: value)
    converter.register_structure_hook(
        str | tuple[str, ...], lambda value, _: value if isinstance(value, str) else tuple(value)
    )
    converter.register_structure_hook_factory(
        attrs.has, lambda model: make_dict_structure_fn(model, converter, **renames(model))
    )
    converter.register_unstructure_hook_factory(attrs.has, in_field_order)
    return converter
