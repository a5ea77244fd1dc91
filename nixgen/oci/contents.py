"""All files of an image, grouped by the package that each belongs to."""

import io
import tomllib
from collections.abc import Iterable
from pathlib import PurePosixPath

from attrs import Factory, define, frozen

from nixgen.host import console
from nixgen.lock.file import parse_lock
from nixgen.lock.model import Lock
from nixgen.manifest import skeleton
from nixgen.oci.layers import DamagedLayerError, entries, sha256_of
from nixgen.oci.places import Image

ROOT = "root"
"""The package of all that is neither in the store nor the user's."""

_STORE = "/nix/store/"
_MANIFEST, _LOCK = f"{skeleton.RECORD}/nixgen.toml", f"{skeleton.RECORD}/nixgen.lock"


@frozen
class File:
    path: str
    layer: int
    kind: str
    mode: str
    owner: str
    content: str
    """A file's hash, or a link's target."""

    @property
    def facts(self) -> tuple[str, ...]:
        return self.kind, self.mode, self.owner, self.content


@define
class Contents:
    image: Image
    packages: dict[str, dict[str, File]] = Factory(dict)
    """By store path or by place in `[image.files]`; then by the path inside that."""
    lock: Lock | None = None
    damage: DamagedLayerError | None = None
    """If there is any, the reading stopped at that layer."""


def read_contents(image: Image) -> Contents:
    contents = Contents(image)
    files: dict[str, File] = {}
    record: dict[str, str] = {}
    try:
        with console.working(f"Hashing the files of {image}"):
            for index in range(len(image.layers)):
                _read_layer(image, index, files, record)
    except DamagedLayerError as error:
        contents.damage, record = error, {}

    places = [skeleton.RECORD]
    if record.keys() == {_MANIFEST, _LOCK}:
        contents.lock = parse_lock(record[_LOCK], f"{image}:{_LOCK}")
        given = tomllib.loads(record[_MANIFEST]).get("image", {}).get("files", {})
        places += [p for p in map(skeleton.real_place, given) if p not in skeleton.IN_USE]
    for path, file in files.items():
        if package := _package_of(file, places):
            inside = path.removeprefix(_STORE).removeprefix(package).lstrip("/")
            contents.packages.setdefault(package, {})[inside] = file
    return contents


def _read_layer(image: Image, index: int, files: dict[str, File], record: dict[str, str]) -> None:
    for path, member, stream in entries(image, index):
        if stream and path in (_MANIFEST, _LOCK):
            record[path] = stream.read().decode(errors="replace")
            stream = io.BytesIO(record[path].encode())
        kind = "file" if stream else "folder" if member.isdir() else "link"
        content = sha256_of(stream) if stream else _target(path, member.linkname)
        owner = f"{member.uid}:{member.gid}"
        files[path] = File(path, index, kind, f"{member.mode:o}", owner, content)


def _target(link: str, text: str) -> str:
    """A link into the store as the store has it, whether a layer spells it absolute or relative."""
    from_root = "/" + text.removeprefix("../" * (link.count("/") - 1))
    return from_root if from_root.startswith(_STORE) else text


def _package_of(file: File, places: Iterable[str]) -> str | None:
    if file.path.startswith(_STORE):
        return file.path.removeprefix(_STORE).partition("/")[0]
    path = PurePosixPath(file.path)
    if holders := [place for place in places if path.is_relative_to(place)]:
        return max(holders, key=len)
    # Folders that come and go with the user's files are no part of the environment.
    is_plain = (file.mode, file.owner) == ("755", "0:0")
    is_implied = any(PurePosixPath(place).is_relative_to(path) for place in places)
    is_systems = file.path in skeleton.FOLDERS
    return None if file.kind == "folder" and (is_plain or is_implied) and not is_systems else ROOT
