"""Generates the manifest's JSON Schema from the same types that the reader uses."""

import types
from datetime import date
from functools import reduce
from typing import Annotated, Any, Union, get_args, get_origin

import attrs

from nixgen.manifest.model import Manifest
from nixgen.manifest.variants import DEFAULT_VARIANT, OF_THE_PROJECT, TABLE, WITHOUT
from nixgen.values.checks import Between, Matching, OneOf, variant_name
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
    schema = _schema(Manifest)
    schema["properties"][TABLE] = {
        "type": "object",
        "propertyNames": _schema(Annotated[str, variant_name])
        | {"not": {"const": DEFAULT_VARIANT}},
        "additionalProperties": {"$ref": "#/definitions/variant"},
    }
    return header | schema | {"definitions": {"variant": _of_a_variant()}}


def _of_a_variant() -> Schema:
    schema = _as_partial(_schema(Manifest))
    for *tables, key in OF_THE_PROJECT:
        holder = reduce(lambda outer, name: outer["properties"][name], tables, schema)
        del holder["properties"][key]
    schema["properties"][WITHOUT] = _schema(tuple[str, ...])
    return schema


def _as_partial(schema: Schema) -> Schema:
    """The rest of the manifest has what a variant's table leaves out. Lists are not merged."""
    partial = {key: value for key, value in schema.items() if key not in ("required", "default")}
    if "properties" in schema:
        partial["properties"] = {k: _as_partial(v) for k, v in schema["properties"].items()}
    if schema.get("additionalProperties"):
        partial["additionalProperties"] = _as_partial(schema["additionalProperties"])
    if "anyOf" in schema:
        partial["anyOf"] = list(map(_as_partial, schema["anyOf"]))
    return partial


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
