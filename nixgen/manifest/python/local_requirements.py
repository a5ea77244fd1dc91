"""Parses the requirements that refer to a local folder or wheel."""

import os
import posixpath
import re
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote

from attrs import frozen
from packaging.markers import InvalidMarker, Marker
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion

from nixgen.errors import Place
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
    place: Place
    name: str | None
    extras: tuple[str, ...]
    marker: Marker | None
    editable: bool
    hashes: tuple[str, ...]

    @property
    def is_wheel(self) -> bool:
        return self.path.endswith(".whl")

    @property
    def wheel_name(self) -> str:
        try:
            name = parse_wheel_filename(posixpath.basename(self.path))[0]
        except (InvalidWheelFilename, InvalidVersion):
            cause = f"{self.path} is not named as a wheel is"
            raise InvalidValueError(cause, "Give it the name that it was built with.") from None
        if self.name not in (None, name):
            raise InvalidValueError(f"{self.path} is the package {name}", "Correct the name.")
        return name

    @property
    def wheel_requirement(self) -> str:
        """Without its marker and hashes."""
        extras = f"[{','.join(sorted(self.extras))}]" if self.extras else ""
        return f"{self.wheel_name}{extras} @ {PROJECT_SCHEME}{quote(self.path)}"

    def check(self, root: Path) -> None:
        check_path(root, self.path)
        target = root / self.path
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


def check_path(root: Path, path: str) -> None:
    if not os.path.exists(root / path):  # noqa: PTH110 (pathlib raises for a name that is too long)
        raise InvalidValueError(
            f"{path} does not exist",
            "Give a path relative to nixgen.toml, as for a pip that runs in its folder.",
        )
    if (root / path).resolve() != root / path:
        raise InvalidValueError(
            f"{path} leads through a symbolic link, which Nix would not follow",
            "Name the real file or folder, inside the project.",
        )


def requirement_or_wheel(text: str) -> str:
    """Checks an entry of `python.packages`. A local wheel becomes `name @ project://PATH`."""
    local = local_requirement(None, text.strip(), (), (), editable=False)
    if local is None:
        return checks.requirement(text)
    if not local.is_wheel:
        unpack = "Unpack it, and give" if _ARCHIVE.search(local.path) else "Give"
        raise InvalidValueError(
            f"{text!r} is a local path, but not a wheel",
            f'{unpack} it a table: [python.extensions.NAME] with path = "folder".',
        )
    fragment = "".join(f"#sha256={sha256}" for sha256 in local.hashes)
    return local.wheel_requirement + fragment + (f" ; {local.marker}" if local.marker else "")


def path_in_file_url(url: str) -> str:
    """As pip and uv read it: `file:wheels` and `file://./wheels` are relative."""
    address = url.partition(":")[2].partition("#")[0]
    return unquote(re.sub(r"^//(localhost)?(?=/|\.)", "", address))


def local_requirement(
    root: Path | None,
    text: str,
    place: Place,
    hashes: tuple[str, ...],
    *,
    editable: bool,
    workdir: str = "",
) -> LocalRequirement | None:
    """Parses a local path. Returns None for a URL or a package name, which any bare word is.

    An absolute path must lead into `root`. A relative one starts from `workdir`, a folder in it.
    """
    parts = _PARTS.fullmatch(text)
    if not parts:
        return None
    target, name = parts["target"], parts["name"]
    extras = f"{parts['extras'] or ''},{parts['last_extras'] or ''}"
    target = re.sub(f"^{PROJECT_SCHEME}", "file:./", target)
    if is_url := target.lower().startswith("file:"):
        fragment = target.partition("#")[2]
        parameters = {key: found[0] for key, found in parse_qs(fragment).items()}
        target = path_in_file_url(target)
        target += f"/{parameters['subdirectory']}" if "subdirectory" in parameters else ""
        name = name or parameters.get("egg")
        hashes += (parameters["sha256"],) if "sha256" in parameters else ()
    elif re.search(r"[\w+]+://|^git\+", target) or not (editable or _looks_like_a_path(target)):
        return None
    if "\0" in target:
        raise InvalidValueError("a path cannot hold a NUL character", "Remove it.")
    if root and Path(target).is_relative_to(root):
        target = str(Path(target).relative_to(root))
    elif root and is_url and name and target.startswith("/"):
        _reject_conda_build_path(name, target)
    else:
        target = posixpath.join(workdir, target)
    try:
        marker = Marker(parts["marker"]) if parts["marker"] else None
    except InvalidMarker as error:
        cause = f"this marker is wrong: {str(error).splitlines()[0]}"
        raise InvalidValueError(cause, "Write it as in `; sys_platform == 'linux'`.") from None
    return LocalRequirement(
        path=checks.relative_path(target),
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
