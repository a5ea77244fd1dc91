"""Builds attrs models from parsed TOML, collecting every problem and keeping the valid values."""

import types
from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import attrs

from nixgen.errors import Keys, Problems
from nixgen.values.checks import InvalidValueError, suggestion
from nixgen.values.kinds import Also

T = TypeVar("T")

_TYPE_NAMES_AND_HINTS: dict[type, tuple[str, str]] = {
    bool: ("true or false", "Write true or false, without quotes."),
    int: ("a whole number", "Write it without quotes."),
    float: ("a decimal number", ""),
    str: ("text", "Put it in quotes."),
    list: ("a list", "Put the items in square brackets."),
    dict: ("a table", "Write it as { key = value }, or under a [header] of its own."),
    date: ("a date", ""),
}


class _RejectedError(Exception):
    """The value is invalid, and the problem has already been recorded."""


class Reader:
    def __init__(
        self, problems: Problems, *, allow_unknown: bool = False, read_elsewhere: Sequence[str] = ()
    ) -> None:
        """`read_elsewhere`: keys at the top that the model lacks, but a misspelling may mean."""
        self._read_elsewhere = read_elsewhere
        self._allow_unknown = allow_unknown
        self._problems = problems
        self.rejected: set[Keys] = set()
        self.written: dict[Keys, str | int] = {}
        """The original key or index, where a key was normalized or an invalid item shifted a list.
        """

    def read(self, model: type[T], table: dict[str, Any], stand_ins: dict[str, Any]) -> T:
        """Builds `model`.

        `stand_ins` replace invalid required values, so that checking can go on.
        """
        return model(**stand_ins | self._fields(model, table, ()))

    def _value(self, kind: Any, raw: Any, keys: Keys) -> Any:
        origin, arguments = get_origin(kind), get_args(kind)
        if origin is Annotated:
            return self._annotated(arguments[0], arguments[1:], raw, keys)
        if origin in (Union, types.UnionType):
            # Besides optional keys, there are only "a string or a list" and "a string or a bool".
            lists = [one for one in arguments if get_origin(one) is tuple and type(raw) is list]
            same = [one for one in arguments if one is type(raw)]
            return self._value([*lists, *same, *arguments][0], raw, keys)
        if origin is tuple:
            return self._items(arguments[0], self._expect(list, raw, keys), keys)
        if origin is dict:
            return self._entries(arguments, self._expect(dict, raw, keys), keys)
        if attrs.has(kind):
            fields = self._fields(kind, self._expect(dict, raw, keys), keys)
            if any(f.default is attrs.NOTHING and f.name not in fields for f in attrs.fields(kind)):
                raise _RejectedError
            return kind(**fields)
        if isinstance(self._expect(kind, raw, keys), str) and "\0" in raw:
            raise self._reject(keys, "text cannot hold a NUL character", "Remove it.")
        return raw

    def _annotated(self, kind: Any, annotations: tuple[Any, ...], raw: Any, keys: Keys) -> Any:
        for annotation in annotations:
            if isinstance(annotation, Also) and _kind_of(raw) is annotation.kind:
                raw = annotation.expand(raw)
        value = self._value(kind, raw, keys)
        try:
            for check in filter(callable, annotations):
                value = check(value)
        except InvalidValueError as error:
            raise self._reject(keys, error.cause, error.way_out) from None
        return value

    def _fields(self, model: Any, table: dict[str, Any], keys: Keys) -> dict[str, Any]:
        known = {field.name.replace("_", "-"): field for field in attrs.fields(model)}
        fields = {}
        for key, raw in table.items():
            if key not in known and self._allow_unknown:
                continue
            try:
                if key not in known:
                    meant = [*known, *(() if keys else self._read_elsewhere)]
                    raise self._reject((*keys, key), "unknown key", suggestion(key, meant))
                fields[known[key].name] = self._value(known[key].type, raw, (*keys, key))
            except _RejectedError:
                self.rejected.add((*keys, key))
        for key, field in known.items():
            if field.default is attrs.NOTHING and key not in table:
                self._problems.add(keys, f"`{key}` is missing", f'Add {key} = "...".')
        return fields

    def _items(self, kind: Any, items: list[Any], keys: Keys) -> tuple[Any, ...]:
        kept: list[Any] = []
        for index, raw in enumerate(items):
            try:
                kept.append(self._value(kind, raw, (*keys, index)))
                self.written[(*keys, len(kept) - 1)] = index
            except _RejectedError:
                self.rejected.add((*keys, index))
        return tuple(kept)

    def _entries(self, kinds: tuple[Any, ...], table: dict[str, Any], keys: Keys) -> dict[str, Any]:
        entries = {}
        for key, raw in table.items():
            try:
                name = self._value(kinds[0], key, (*keys, key))
                if name in entries:
                    raise self._reject((*keys, key), f"{name} is given twice", "Remove one.")
                entries[name] = self._value(kinds[1], raw, (*keys, key))
                self.written[(*keys, name)] = key
            except _RejectedError:
                self.rejected.add((*keys, key))
        return entries

    def _expect(self, kind: type, raw: Any, keys: Keys) -> Any:
        found = _kind_of(raw)
        if found is kind:
            return raw
        expected, way_out = _TYPE_NAMES_AND_HINTS[kind]
        cause = f"this must be {expected}, not {_TYPE_NAMES_AND_HINTS.get(found, ('a time',))[0]}"
        if found is float:
            cause += " (TOML reads 3.10 as 3.1)" * (kind is str)
        raise self._reject(keys, cause, way_out)

    def _reject(self, keys: Keys, cause: str, way_out: str) -> _RejectedError:
        self._problems.add(keys, cause, way_out)
        return _RejectedError()


def _kind_of(raw: object) -> type:
    return date if isinstance(raw, date) else type(raw)
