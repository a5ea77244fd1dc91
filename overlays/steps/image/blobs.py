"""Compressed layers, each with the hashes that an OCI image needs of it."""

import gzip
import hashlib
import json
from collections.abc import Iterator
from compression import zstd
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO

from ..lib.machine import cores


class HashingSink:
    def __init__(self, target: BufferedIOBase) -> None:
        self.sha256 = hashlib.sha256()
        self._target = target
        self._position = 0

    def write(self, data: bytes, /) -> int:
        self.sha256.update(data)
        self._position += len(data)
        return self._target.write(data)

    def tell(self) -> int:
        return self._position


@contextmanager
def layer_blob(stem: Path, compression: str, label: str) -> Iterator[HashingSink]:
    """Takes a layer's tar, and writes `<stem>.blob` and its description `<stem>.json`."""
    stem.parent.mkdir(exist_ok=True)
    blob = stem.with_suffix(".blob")
    with blob.open("wb") as file, _compressor(file, compression) as compressor:
        sink = HashingSink(compressor)
        yield sink
    with blob.open("rb") as written:
        digest = hashlib.file_digest(written, "sha256").hexdigest()
    description = {
        "label": label,
        "diff_id": f"sha256:{sink.sha256.hexdigest()}",
        "descriptor": {
            "mediaType": f"application/vnd.oci.image.layer.v1.tar+{compression}",
            "digest": f"sha256:{digest}",
            "size": blob.stat().st_size,
        },
    }
    stem.with_suffix(".json").write_text(json.dumps(description))


def _compressor(file: BinaryIO, compression: str) -> BufferedIOBase:
    if compression == "gzip":
        return gzip.GzipFile(filename="", fileobj=file, mode="wb", compresslevel=6, mtime=0)
    # zstd gives the same bytes with any number of workers but zero. Each uses some 20 MB.
    options: dict[int, int] = {
        zstd.CompressionParameter.compression_level: 3,
        zstd.CompressionParameter.nb_workers: min(cores(), 8),
    }
    return zstd.ZstdFile(file, "wb", options=options)
