"""Generates the manifest's JSON Schema from the same types that the reader uses."""

import types
from datetime import date
from typing import Annotated, Any, Union, get_args, get_origin

import attrs

from nixgen.manifest.model import Manifest
from nixgen.values.checks import Between, Matching, OneOf
from nixgen.values.kinds import Also

Schema = dict[str, Any]

# Editors validate a TOML date as a string.
_TYPES = {
    bool: "boolean",
    int: "integer",
    str: "string",
    date: "string",
    list: "array",
    dict: "object",
}


def manifest_schema() -> Schema:
    # TOML editors support draft 7.
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "nixgen.toml"}
    return header | _schema(Manifest)


def _schema(kind: Any) -> Schema:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _annotated(_schema(arguments[0]), arguments[1:])
    if origin in (Union, types.UnionType):
        choices = [_schema(one) for one in arguments if one is not types.NoneType]
        return choices[0] if len(choices) == 1 else {"anyOf": choices}
    if origin is tuple:
        return {"type": "array", "items": _schema(arguments[0])}
    if origin is dict:
        names, values = map(_schema, arguments)
        return {"type": "object", "propertyNames": names, "additionalProperties": values}
    return _table(kind) if attrs.has(kind) else {"type": _TYPES[kind]}


def _annotated(schema: Schema, annotations: tuple[Any, ...]) -> Schema:
    for annotation in annotations:
        match annotation:
            case Matching():
                schema |= {
                    "pattern": f"^(?:{annotation.pattern})$",
                    "description": annotation.way_out,
                }
            case OneOf():
                schema |= {"enum": list(annotation.names)}
            case Between():
                schema |= {"minimum": annotation.low, "maximum": annotation.high}
    alternatives = [
        {"type": _TYPES[annotation.kind]}
        for annotation in annotations
        if isinstance(annotation, Also)
    ]
    return {"anyOf": [schema, *alternatives]} if alternatives else schema


def _table(model: Any) -> Schema:
    fields = {field.name.replace("_", "-"): field for field in attrs.fields(model)}
    required = [key for key, field in fields.items() if field.default is attrs.NOTHING]
    return {
        "type": "object",
        "properties": {key: _schema(f.type) | _default(f.default) for key, f in fields.items()},
        "additionalProperties": False,
        **({"required": required} if required else {}),
    }


def _default(value: object) -> Schema:
    is_plain = isinstance(value, bool | int | str | tuple)
    return {"default": value} if is_plain and value not in ("", ()) else {}
