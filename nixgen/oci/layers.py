"""The entries of a layer, hashed as they are read."""

import gzip
import hashlib
import io
import posixpath
import tarfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

import zstandard

from nixgen.oci.places import DamagedError, Image

_UNREADABLE = (tarfile.TarError, zstandard.ZstdError, zlib.error, gzip.BadGzipFile, EOFError)
_CHUNK = 1 << 20


class DamagedLayerError(DamagedError):
    def __init__(self, image: Image, index: int, cause: str) -> None:
        super().__init__(image, f"{image.layer_name(index)} {cause}")
        self.index = index


class _Hashing(io.RawIOBase):
    def __init__(self, stream: Any) -> None:
        self._stream, self._sha256 = stream, hashlib.sha256()

    def read(self, size: int = -1) -> bytes:
        content: bytes = self._stream.read(size)
        self._sha256.update(content)
        return content

    def digest_at_end(self) -> str:
        while self.read(_CHUNK):
            pass
        return f"sha256:{self._sha256.hexdigest()}"


def is_intact(image: Image) -> bool:
    """Hashes every blob, which is much quicker than unpacking it."""
    for layer in image.layers:
        with image.open_blob(layer["digest"]) as blob:
            if _Hashing(blob).digest_at_end() != layer["digest"]:
                return False
    return bool(image.config)


def entries(image: Image, index: int) -> Iterator[tuple[str, tarfile.TarInfo, IO[bytes] | None]]:
    """Each path with its header and content. Only at the end can it tell that they were wrong."""
    layer, failure = image.layers[index], None
    with image.open_blob(layer["digest"]) as blob:
        packed = _Hashing(blob)
        try:
            with tarfile.open(fileobj=_unpacked(packed, layer), mode="r|", bufsize=1 << 16) as tar:
                for member in tar:
                    path = posixpath.normpath(f"/{member.name.lstrip('/')}")
                    yield path, member, _content(tar, member)
        except _UNREADABLE as error:
            failure = f"cannot be unpacked: {error}"
        found = packed.digest_at_end()
    if found != layer["digest"]:
        raise DamagedLayerError(image, index, f"hashes to {found}, not {layer['digest']}")
    if failure:
        raise DamagedLayerError(image, index, failure)


def sha256_of(content: IO[bytes]) -> str:
    """Of as much as can be read. `entries` meets the same failure next, and reports it."""
    digest = hashlib.sha256()
    try:
        while chunk := content.read(_CHUNK):
            digest.update(chunk)
    except _UNREADABLE:
        return "unreadable"
    return digest.hexdigest()


def _content(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes] | None:
    return tar.extractfile(member) if member.isfile() else None


def _unpacked(packed: Any, layer: dict[str, Any]) -> Any:
    if layer["mediaType"].endswith("zstd"):
        reader = zstandard.ZstdDecompressor().stream_reader
        return reader(packed, read_across_frames=True, closefd=False)
    return gzip.GzipFile(fileobj=packed) if layer["mediaType"].endswith("gzip") else packed
