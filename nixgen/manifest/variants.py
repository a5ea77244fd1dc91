"""Lays a `[variants.NAME]` table over the manifest's TOML document, before that is read."""

import contextlib
import re
import types
from collections.abc import Iterator
from typing import Annotated, Any, Union, get_args, get_origin

import attrs
from attrs import define
from packaging.utils import canonicalize_name

from nixgen.errors import Keys, Problems
from nixgen.manifest.model import Image, Manifest
from nixgen.values import checks
from nixgen.values.kinds import Also

DEFAULT_VARIANT = "default"
TABLE, WITHOUT = "variants", "without"

OF_THE_PROJECT = (("mirrors",), ("nix", "nixpkgs"))
"""The flake has one of each, so no variant can have its own."""

# The keys whose lists a variant adds to, in whichever table.
_PACKAGE_LISTS = (
    *("packages", "constraints", "overrides", "prefer", "conda", "nixpkgs", "apt"),
    *("build-packages", "build-requires", "depends", "dependencies"),
)


@define
class Written:
    """A TOML value that remembers where the file has it. Its items and entries do too."""

    keys: Keys
    value: Any

    @classmethod
    def of(cls, value: Any, keys: Keys = ()) -> "Written":
        if isinstance(value, dict):
            value = {key: cls.of(item, (*keys, key)) for key, item in value.items()}
        elif isinstance(value, list):
            value = [cls.of(item, (*keys, index)) for index, item in enumerate(value)]
        return cls(keys, value)

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: item.plain() for key, item in self.value.items()}
        return [item.plain() for item in self.value] if isinstance(self.value, list) else self.value

    def origin_of(self, keys: Keys) -> Keys:
        """Where the file has the value that `keys` lead to from here."""
        inner = self.at(*keys[:1]) if keys else None
        return inner.origin_of(keys[1:]) if inner else (*self.keys, *keys)

    def at(self, *keys: str | int) -> "Written | None":
        if not keys:
            return self
        items = dict(enumerate(self.value)) if isinstance(self.value, list) else self.value
        inner: Written | None = items.get(keys[0]) if isinstance(items, dict) else None
        return inner and inner.at(*keys[1:])


def variant_names(document: dict[str, Any], problems: Problems) -> tuple[str, ...]:
    """The default's, and then the others in the order of their names."""
    tables, names = document.get(TABLE, {}), []
    if not isinstance(tables, dict):
        problems.add((TABLE,), "this must be a table", "Write a header such as [variants.dev].")
        tables = {}
    for name, table in sorted(tables.items()):
        try:
            checks.variant_name(name)
            if name == DEFAULT_VARIANT:
                cause = "the manifest itself is the default variant"
                raise checks.InvalidValueError(cause, "Move these keys there, or rename the table.")
            if not isinstance(table, dict):
                way_out = f"Write a header such as [variants.{name}], with its keys below it."
                raise checks.InvalidValueError("this must be a table", way_out)
            names.append(name)
        except checks.InvalidValueError as error:
            problems.add((TABLE, name), error.cause, error.way_out)
    return DEFAULT_VARIANT, *names


def document_of(variant: str, document: dict[str, Any], problems: Problems) -> Written:
    """The manifest of one variant. `problems` gets places in the file, not in the result."""
    base = Written.of({key: value for key, value in document.items() if key != TABLE})
    if variant == DEFAULT_VARIANT:
        return base
    own = Written.of(document[TABLE][variant], (TABLE, variant))
    for shared in filter(None, (own.at(*keys) for keys in (*OF_THE_PROJECT, (TABLE,)))):
        problems.add(shared.keys, "this is one for all variants", "Move it out of the variant.")
    own.value.pop(TABLE, None)
    for path in _paths_in(own.value.pop(WITHOUT, None), problems):
        try:
            _take_away(base, Manifest, _parts_of(path.value))
        except checks.InvalidValueError as error:
            way_out = error.way_out
            if path.value.startswith(("python.conda.", "image.env.")):
                way_out += " If an environment.yml has it, give the variant a file of its own."
            problems.add(path.keys, f"{path.value} {error.cause}", way_out)
    has_own_tag = own.at("image", "tag")
    merged = _merged(base, own, Manifest, ())
    if not has_own_tag:
        _derive_tag(merged, variant)
    return merged


def package_name_of(entry: str) -> str:
    """The package that an entry of a list asks for, whether pip's or conda's, or a wheel's path."""
    entry = entry.strip()
    if wheel := re.fullmatch(r"(?:[^@]*/)?([^-/@]+)-[^/@]+\.whl(?:\[.*\])?\s*(?:;.*)?", entry):
        return canonicalize_name(wheel[1])
    if re.match(r"[\w+]+://", entry):
        with contextlib.suppress(checks.InvalidValueError):
            entry = checks.requirement(entry)
    name = re.match(r"(?:[\w/-]+::)?(\w[\w.+-]*)(?=$|[\s\[(<>=!~;@])", entry)
    return canonicalize_name(name[1]) if name else entry


def _merged(base: Written, own: Written, kind: Any, keys: Keys) -> Written:
    base, own = _in_full(base, kind), _in_full(own, kind)
    if isinstance(base.value, dict) and isinstance(own.value, dict):
        entries, spellings = dict(base.value), {_normal(k, kind): k for k in base.value}
        for key, value in own.value.items():
            same = spellings.pop(_normal(key, kind), None)
            if same is not None:
                value = _merged(entries[same], value, _kind_at(kind, key), (*keys, key))
            entries[key if same is None else same] = value
        return Written(own.keys, entries)
    if isinstance(base.value, list) and isinstance(own.value, list) and _lists_packages(kind, keys):
        replaced = set(map(_name_of, own.value))
        kept = [item for item in base.value if _name_of(item) not in replaced]
        return Written(own.keys, [*kept, *own.value])
    return own


def _lists_packages(kind: Any, keys: Keys) -> bool:
    is_list = get_origin(_bare(kind)) is tuple
    return is_list and (keys[-1] in _PACKAGE_LISTS or keys == ("python", "exclude"))


def _name_of(item: Written) -> str | None:
    return package_name_of(item.value) if isinstance(item.value, str) else None


def _paths_in(without: Written | None, problems: Problems) -> Iterator[Written]:
    if without is None:
        return
    way_out = 'Write it as without = ["openmpi", "python.packages.wandb"].'
    if not isinstance(without.value, list):
        problems.add(without.keys, "this must be a list", way_out)
        return
    for item in without.value:
        if not (isinstance(item.value, str) and _parts_of(item.value)):
            problems.add(item.keys, "this must be a dotted key in quotes", way_out)
        elif _parts_of(item.value)[0] == "mirrors":
            problems.add(item.keys, "[mirrors] is one for all variants", "Remove this entry.")
        else:
            yield item


def _parts_of(path: str) -> list[str]:
    return ["".join(forms) for forms in re.findall(r""""([^"]*)"|'([^']*)'|([^.]+)""", path)]


def _take_away(node: Written, kind: Any, parts: list[str]) -> None:
    """A name with dots in it, as packages, paths and labels have, needs no quotes."""
    node.value, whole = _in_full(node, kind).value, ".".join(parts)
    known: list[str] = []
    if isinstance(node.value, list):
        known = list(filter(None, map(_name_of, node.value)))
        if package_name_of(whole) in known:
            node.value = [item for item in node.value if _name_of(item) != package_name_of(whole)]
            return
    elif isinstance(node.value, dict):
        known, spellings = list(node.value), {_normal(key, kind): key for key in node.value}
        for length in range(len(parts), 0, -1):
            if (key := spellings.get(_normal(".".join(parts[:length]), kind))) is None:
                continue
            if length == len(parts):
                del node.value[key]
            else:
                _take_away(node.value[key], _kind_at(kind, key), parts[length:])
            return
    way_out = checks.suggestion(parts[0], known) if known else "Remove it."
    if (*node.keys, *parts)[:2] == ("python", "packages"):
        way_out += " For a package that a file or another package asks for, use python.exclude."
    raise checks.InvalidValueError("matches nothing in the manifest", way_out)


def _derive_tag(document: Written, variant: str) -> None:
    """So that loading or pushing one variant does not replace another."""
    image = document.value.setdefault("image", Written(document.keys, {}))
    if isinstance(image.value, dict):
        tag = image.value["tag"].value if "tag" in image.value else Image().tag
        with contextlib.suppress(checks.InvalidValueError):
            if isinstance(tag, str) and checks.image_tag(tag):
                derived = variant if tag == Image().tag else f"{tag}-{variant}"
                image.value["tag"] = Written((*document.keys, "image", "tag"), derived)


def _in_full(node: Written, kind: Any) -> Written:
    """A table for a table's short form."""
    if attrs.has(_bare(kind)):
        for form in _annotations(kind):
            if isinstance(form, Also) and type(node.value) is form.kind:
                return Written.of(form.expand(node.plain()), node.keys)
    return node


def _normal(key: str, table: Any) -> str:
    """One spelling for the keys of `table` that mean the same."""
    if get_origin(_bare(table)) is dict:
        for check in filter(callable, _annotations(get_args(_bare(table))[0])):
            with contextlib.suppress(checks.InvalidValueError):
                key = canonicalize_name(key) if check is checks.package_name else str(check(key))
    return key


def _kind_at(table: Any, key: str) -> Any:
    table = _bare(table)
    if attrs.has(table):
        field = attrs.fields_dict(table).get(key.replace("-", "_"))
        return field.type if field else object
    return get_args(table)[1] if get_origin(table) is dict else object


def _wrappings(kind: Any) -> Iterator[Any]:
    """`kind`, and each type inside its annotations and unions."""
    yield kind
    if get_origin(kind) in (Annotated, Union, types.UnionType):
        yield from _wrappings(get_args(kind)[0])


def _bare(kind: Any) -> Any:
    return list(_wrappings(kind))[-1]


def _annotations(kind: Any) -> list[Any]:
    annotated = (one for one in _wrappings(kind) if get_origin(one) is Annotated)
    return [annotation for one in annotated for annotation in get_args(one)[1:]]
