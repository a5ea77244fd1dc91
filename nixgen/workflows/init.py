"""Writing a project's first manifest, from a starter template or from a Dockerfile."""

import re
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

from nixgen.errors import Line, refusal
from nixgen.host.files import replace_files

if TYPE_CHECKING:
    from nixgen.importers.dockerfile import Imported

_STARTERS = resources.files("nixgen") / "starters"
TEMPLATES = sorted(folder.name for folder in _STARTERS.iterdir())


def init_from_template(folder: Path, template: str) -> Path:
    """Returns the path of the new manifest."""
    manifest, name = _new_manifest_path(folder), _image_name_for(folder)
    text = (_STARTERS / template / "nixgen.toml").read_text("utf-8")
    replace_files({manifest: text.replace('name = "trainer"', f'name = "{name}"', 1).encode()})
    return manifest


def init_from_dockerfile(
    folder: Path, dockerfile: str, *, as_of: str | None, arguments: Mapping[str, str]
) -> "tuple[Path, Imported]":
    """Returns the path of the new manifest, and the importer's findings."""
    # Slow to import, and every command loads this module for `TEMPLATES`.
    from nixgen.importers.dockerfile import import_dockerfile

    manifest = _new_manifest_path(folder)
    imported = import_dockerfile(
        folder, dockerfile, name=_image_name_for(folder), as_of=as_of, arguments=arguments
    )
    replace_files({manifest: imported.manifest.encode()})
    return manifest, imported


def _new_manifest_path(folder: Path) -> Path:
    manifest = folder / "nixgen.toml"
    if manifest.exists() or manifest.is_symlink():
        raise refusal(Line(str(manifest)), "it exists already", "Edit it, or move it away first.")
    return manifest


def _image_name_for(folder: Path) -> str:
    return "-".join(re.findall("[a-z0-9]+", folder.resolve().name.lower()[:128])) or "trainer"
