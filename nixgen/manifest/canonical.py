"""A manifest in one spelling, whatever its comments, order and short forms were."""

from typing import Any

import attrs
import tomlkit
from attrs import evolve

from nixgen.manifest.model import Manifest, PythonProject


def as_document(value: Any) -> Any:
    """Plain TOML values. Defaults are left out, so that a key added later changes no document."""
    # Images have recorded this short form since before there was a long one.
    if isinstance(value, PythonProject) and value == PythonProject(value.path):
        return value.path
    if attrs.has(type(value)):
        fields = ((field, getattr(value, field.name)) for field in attrs.fields(type(value)))
        return {
            field.name.replace("_", "-"): as_document(given)
            for field, given in fields
            if given != _default_of(field)
        }
    if isinstance(value, dict):
        return {key: as_document(item) for key, item in sorted(value.items())}
    return list(map(as_document, value)) if isinstance(value, list | tuple) else value


def recorded_text(manifest: Manifest) -> str:
    """What an image records: nothing about where its files came from, or what packed it."""
    nixpkgs = manifest.nix.nixpkgs if manifest.builds_with_nixpkgs else None
    own_part = evolve(
        manifest,
        mirrors={},
        image=evolve(manifest.image, builder="auto"),
        nix=evolve(manifest.nix, nixpkgs=nixpkgs),
    )
    return tomlkit.dumps(dict(sorted(as_document(own_part).items())))


def _default_of(field: Any) -> object:
    return field.default.factory() if hasattr(field.default, "factory") else field.default
