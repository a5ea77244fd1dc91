"""Reads the entries of a layer, and checks its digest on the way."""

import gzip
import hashlib
import io
import posixpath
import tarfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

import zstandard

from nixgen.oci.images import DamagedError, Image

_UNREADABLE = (tarfile.TarError, zstandard.ZstdError, zlib.error, gzip.BadGzipFile, EOFError)
_CHUNK = 1 << 20


class DamagedLayerError(DamagedError):
    def __init__(self, image: Image, index: int, cause: str) -> None:
        super().__init__(image, f"{image.layer_name(index)} {cause}")
        self.index = index


class _HashingReader(io.RawIOBase):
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
    """Checks the digest of every blob, which is much faster than unpacking the layers."""
    for layer in image.layers:
        with image.open_blob(layer["digest"]) as blob:
            if _HashingReader(blob).digest_at_end() != layer["digest"]:
                return False
    return bool(image.config)


def entries(image: Image, index: int) -> Iterator[tuple[str, tarfile.TarInfo, IO[bytes] | None]]:
    """Yields each path in a layer with its tar header and content.

    Damage is raised only after the last entry, when the digest is known.
    """
    layer, failure = image.layers[index], None
    with image.open_blob(layer["digest"]) as blob:
        compressed = _HashingReader(blob)
        try:
            with tarfile.open(
                fileobj=_decompressed(compressed, layer), mode="r|", bufsize=1 << 16
            ) as tar:
                for member in tar:
                    path = posixpath.normpath(f"/{member.name.lstrip('/')}")
                    yield path, member, _content(tar, member)
        except _UNREADABLE as error:
            failure = f"cannot be unpacked: {error}"
        found = compressed.digest_at_end()
    if found != layer["digest"]:
        raise DamagedLayerError(image, index, f"hashes to {found}, not {layer['digest']}")
    if failure:
        raise DamagedLayerError(image, index, failure)


def sha256_of(content: IO[bytes]) -> str:
    """Hashes a file in a layer. A read error is left for `entries` to report."""
    digest = hashlib.sha256()
    try:
        while chunk := content.read(_CHUNK):
            digest.update(chunk)
    except _UNREADABLE:
        return "unreadable"
    return digest.hexdigest()


def _content(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes] | None:
    return tar.extractfile(member) if member.isfile() else None


def _decompressed(compressed: Any, layer: dict[str, Any]) -> Any:
    if layer["mediaType"].endswith("zstd"):
        reader = zstandard.ZstdDecompressor().stream_reader
        return reader(compressed, read_across_frames=True, closefd=False)
    return gzip.GzipFile(fileobj=compressed) if layer["mediaType"].endswith("gzip") else compressed
