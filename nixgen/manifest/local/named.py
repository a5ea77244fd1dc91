"""The paths that a manifest names, and those that its overlays name in turn."""

import os
import posixpath
import re
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path, PurePosixPath

from attrs import frozen

from nixgen.errors import Keys
from nixgen.manifest.model import Manifest
from nixgen.manifest.text import read_text
from nixgen.recipes.tables import Built, Extension

_LEFT_BY_A_BUILD = ("*.cpython-*.so", "*.abi3.so", "*.egg-info/")


class Use(Enum):
    COPIED = auto()
    COMPILED = auto()
    EDITABLE = auto()
    OVERLAY = auto()
    READ_BY_OVERLAY = auto()
    """With no filter, as `./folder` is."""


@frozen
class NamedPath:
    keys: Keys
    """The table or the item that names it."""
    path: str
    use: Use
    exclude: tuple[str, ...] = ()
    """As the manifest has it."""
    left_by_builds: tuple[str, ...] = ()

    @property
    def patterns(self) -> tuple[str, ...]:
        return (*self.left_by_builds, *self.exclude)

    @property
    def prefix(self) -> str:
        """How the names of the files below it start."""
        return "" if self.path == "." else f"{self.path}/"


def named_paths(manifest: Manifest, root: Path) -> Iterator[NamedPath]:
    for keys, table in manifest.built_tables():
        if table.path:
            yield source_of(table, keys)
        for index, patch in enumerate(table.patches):
            yield NamedPath((*keys, "patches", index), patch, Use.COMPILED)
    yield from (copied_to(p, manifest) for p, file in manifest.image.files.items() if file.path)
    seen = {(overlay, Use.READ_BY_OVERLAY) for overlay in manifest.nix.overlays}
    for index, overlay in enumerate(manifest.nix.overlays):
        keys = ("nix", "overlays", index)
        yield NamedPath(keys, overlay, Use.OVERLAY)
        yield from (NamedPath(keys, *read) for read in _read_by(overlay, root, seen))


def source_of(table: Built, keys: Keys) -> NamedPath:
    if isinstance(table, Extension) and table.editable:
        return NamedPath(keys, table.path or ".", Use.EDITABLE, table.exclude, _LEFT_BY_A_BUILD)
    return NamedPath(keys, table.path or ".", Use.COMPILED, table.exclude)


def copied_to(place: str, manifest: Manifest) -> NamedPath:
    """Working on the host must not change the image, though it builds packages in their folders."""
    file = manifest.image.files[place]
    top = PurePosixPath(file.path or ".")
    left: list[str] = []
    for folder in (t.path for t in manifest.extensions.values() if t.editable and t.path):
        if top.is_relative_to(folder):
            left += _LEFT_BY_A_BUILD
        elif PurePosixPath(folder).is_relative_to(top):
            inner = re.sub(r"[][*?\\]", r"\\\g<0>", str(PurePosixPath(folder).relative_to(top)))
            left += (f"/{inner}/**/{pattern}" for pattern in _LEFT_BY_A_BUILD)
    return NamedPath(("image", "files", place), str(top), Use.COPIED, file.exclude, tuple(left))


def _read_by(name: str, root: Path, seen: set[tuple[str, Use]]) -> Iterator[tuple[str, Use]]:
    """All that the Nix file or folder `name` leads to. Nix stops at what this misses."""
    is_folder = (root / name).is_dir()
    file = f"{name}/default.nix" if is_folder else name
    if not (file.endswith(".nix") and (root / file).is_file()):
        return
    for written, use in _paths_in(read_text(root, file), posixpath.dirname(file)):
        # Nix follows a link, and needs its target too.
        for path in (
            posixpath.normpath(written),
            os.path.relpath((root / written).resolve(), root),
        ):
            if (
                (path, use) not in seen
                and path.split("/")[0] not in ("", "..")
                and (root / path).exists()
            ):
                seen.add((path, use))
                yield path, use
                yield from _read_by(path, root, seen)


def _paths_in(source: str, folder: str) -> Iterator[tuple[str, Use]]:
    """Relative to the project. For one that is put together, the folder that it starts from."""
    from pygments.lexers.nix import NixLexer
    from pygments.token import Comment, String, is_token_subtype

    # A lone string may continue a path. No other text is code, whatever slashes it has.
    pieces = (
        (is_token_subtype(kind, String) and kind is not String.Interpol, text)
        for kind, text in NixLexer().get_tokens(source.replace("/${", "/. + ${"))
        if not is_token_subtype(kind, Comment)
    )
    strings: list[str] = []
    code = ""
    for is_text, text in pieces:
        if is_text and not code.endswith("\0"):
            code += f"\0{len(strings)}\0"
            strings.append("")
        if is_text:
            strings[-1] += text
        else:
            code += text

    starts = r"(?<![\w./+:~<>-])([\w.+-]+(?:/[\w.+-]+)+)|\.root\b|\blocalSource\b"
    for found in re.finditer(rf"(?:{starts})(?:[\s+]*\0(\d+)\0)?", code):
        rest = strings[int(found[2])] if found[2] else ""
        is_whole = rest.count('"') == 2 and not re.match(r"\s*\+", code[found.end() :])
        rest = rest.strip('"') if is_whole else posixpath.dirname(rest.strip('"'))
        if found[1] and "+" not in found[0].removeprefix(found[1]):
            rest = ""
        path = posixpath.join(folder, found[1]) + rest if found[1] else f"./{rest}"
        yield path, Use.COMPILED if found[0].startswith("localSource") else Use.READ_BY_OVERLAY
