"""Parses the lines of a requirements file that refer to a local folder or wheel."""

import os
import re
from pathlib import Path
from urllib.parse import parse_qs, unquote

from attrs import frozen
from packaging.markers import InvalidMarker, Marker
from packaging.utils import canonicalize_name

from nixgen.errors import Line
from nixgen.values import checks
from nixgen.values.checks import InvalidValueError

PROJECT_SCHEME = "project://"
"""The URL scheme of a local wheel. The path after it is relative to the manifest's folder."""

_ARCHIVE = re.compile(r"\.(zip|tar|t[bgx]z|tlz|tar\.(gz|bz2|xz|lz|lzma))$", re.IGNORECASE)
_EXTRAS = r"(?:\s*\[(?P<{}>[\w\s.,-]*)\])?"
_PARTS = re.compile(
    rf"(?:(?P<name>[A-Za-z0-9][\w.-]*){_EXTRAS.format('extras')}\s*@\s*)?"
    rf"(?P<target>[^;]+?){_EXTRAS.format('last_extras')}\s*(?:;\s*(?P<marker>.*))?"
)


@frozen(kw_only=True)
class LocalRequirement:
    path: str
    place: Line
    name: str | None
    extras: tuple[str, ...]
    marker: Marker | None
    editable: bool
    hashes: tuple[str, ...]

    @property
    def is_wheel(self) -> bool:
        return self.path.endswith(".whl")

    def check(self, root: Path) -> None:
        target = root / self.path
        if not os.path.exists(target):  # noqa: PTH110 (pathlib raises for a name that is too long)
            raise InvalidValueError(
                f"{self.path} does not exist",
                "Give a path relative to nixgen.toml, as for a pip that runs in its folder.",
            )
        if target.resolve() != target:
            raise InvalidValueError(
                f"{self.path} leads through a symbolic link, which Nix would not follow",
                "Name the real file or folder, inside the project.",
            )
        if self.is_wheel and target.is_file():
            return
        if _ARCHIVE.search(self.path) and target.is_file():
            raise InvalidValueError(
                f"{self.path} is a source archive, and nixgen takes only local folders and wheels",
                "Unpack it, and name the folder.",
            )
        if not any((target / name).is_file() for name in ("pyproject.toml", "setup.py")):
            raise InvalidValueError(
                f"{self.path} is no folder with a pyproject.toml or setup.py",
                "Name the folder that `pip install` would take, relative to nixgen.toml.",
            )
        if self.hashes:
            raise InvalidValueError("a folder has no hash", "Remove --hash from this line.")


def local_requirement(
    root: Path, text: str, place: Line, hashes: tuple[str, ...], *, editable: bool
) -> LocalRequirement | None:
    """Parses a local path. Returns None for a URL or a package name, which any bare word is."""
    parts = _PARTS.fullmatch(text)
    if not parts:
        return None
    target, name = parts["target"], parts["name"]
    extras = f"{parts['extras'] or ''},{parts['last_extras'] or ''}"
    if is_url := target.lower().startswith("file:"):
        address, _, fragment = target[len("file:") :].partition("#")
        parameters = {key: found[0] for key, found in parse_qs(fragment).items()}
        target = unquote(re.sub(r"^//(localhost)?(?=/|\.)", "", address))
        target += f"/{parameters['subdirectory']}" if "subdirectory" in parameters else ""
        name = name or parameters.get("egg")
        hashes += (parameters["sha256"],) if "sha256" in parameters else ()
    elif re.search(r"[\w+]+://|^git\+", target) or not (editable or _looks_like_a_path(target)):
        return None
    if "\0" in target:
        raise InvalidValueError("a path cannot hold a NUL character", "Remove it.")
    if is_url and name and target.startswith("/") and not Path(target).is_relative_to(root):
        _reject_conda_build_path(name, target)
    try:
        marker = Marker(parts["marker"]) if parts["marker"] else None
    except InvalidMarker as error:
        cause = f"this marker is wrong: {str(error).splitlines()[0]}"
        raise InvalidValueError(cause, "Write it as in `; sys_platform == 'linux'`.") from None
    is_inside = Path(target).is_relative_to(root)
    return LocalRequirement(
        path=checks.relative_path(str(Path(target).relative_to(root)) if is_inside else target),
        place=place,
        name=name and canonicalize_name(checks.package_name(name)),
        extras=tuple(map(checks.package_name, extras.replace(",", " ").split())),
        marker=marker,
        editable=editable,
        hashes=hashes,
    )


def _looks_like_a_path(text: str) -> bool:
    is_file = text.endswith(".whl") or _ARCHIVE.search(text)
    return bool(is_file or "/" in text or text.startswith("."))


def _reject_conda_build_path(name: str, path: str) -> None:
    if not os.path.exists(path):  # noqa: PTH110
        raise InvalidValueError(
            f"{path} is not on this machine. For a package that conda installed, `pip freeze`"
            f" writes the folder where it was built, and not the version of {name}",
            "Write the file again with `pip list --format=freeze`.",
        )
