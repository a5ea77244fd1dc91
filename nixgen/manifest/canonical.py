"""A manifest as one text, whatever its comments, order and spelling were."""

from typing import Any

import attrs
import tomlkit

from nixgen.manifest.model import Manifest


def given_fields(table: Any) -> dict[str, Any]:
    """The fields of an attrs object that differ from their defaults."""

    def default(field: Any) -> object:
        return field.default.factory() if hasattr(field.default, "factory") else field.default

    values = ((field, getattr(table, field.name)) for field in attrs.fields(type(table)))
    return {field.name: value for field, value in values if value != default(field)}


def canonical_text(manifest: Manifest) -> str:
    return tomlkit.dumps(_document(manifest.for_digests))


def _document(value: Any) -> Any:
    if attrs.has(type(value)):
        return {name.replace("_", "-"): _document(v) for name, v in given_fields(value).items()}
    if isinstance(value, dict):
        return {key: _document(item) for key, item in sorted(value.items())}
    return list(map(_document, value)) if isinstance(value, tuple) else value
