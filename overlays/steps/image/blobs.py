"""The one writer of layers: it turns entries into a compressed blob, and describes that."""

import hashlib
import io
import json
import posixpath
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from functools import cache
from pathlib import Path
from typing import Any

from isal import isal_zlib

from ..lib.machine import cores
from ..lib.zips import contents, stored_bytes
from .gzip_members import GzipMembers
from .tar import END, Node, in_order

# Smaller files compress better together with their neighbours, and take little time.
_SMALLEST_COPIED = 1 << 16

Write = Callable[[bytes], object]


class _HashingFile(io.BufferedWriter):
    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path, "w"))
        self.sha256 = hashlib.sha256()

    def write(self, data: Any, /) -> int:
        self.sha256.update(data)
        return super().write(data)


def write_layer(
    out: Path, nodes: Iterable[Node], *, label: str, compression: str, compare_copies: bool
) -> None:
    """Writes `layer.blob` and `layer.json` in the folder `out`.

    A wheel's deflate stream stands for a file of the same name, size and CRC. With
    `compare_copies` it is also inflated, and must give the file's bytes.
    """
    out.mkdir()
    tar = hashlib.sha256()
    with _HashingFile(out / "layer.blob") as blob:
        if compression == "gzip":
            _write_gzip(blob.write, in_order(nodes), tar.update, compare_copies)
        else:
            _write_zstd(blob, in_order(nodes), tar.update)
    description = {
        "label": label,
        "diff_id": f"sha256:{tar.hexdigest()}",
        "descriptor": {
            "mediaType": f"application/vnd.oci.image.layer.v1.tar+{compression}",
            "digest": f"sha256:{blob.sha256.hexdigest()}",
            "size": (out / "layer.blob").stat().st_size,
        },
    }
    (out / "layer.json").write_text(json.dumps(description))


def _write_zstd(blob: _HashingFile, nodes: list[Node], hash_tar: Write) -> None:
    # zstd gives the same bytes with any number of workers but zero. Each uses some 20 MB.
    options: dict[int, int] = {
        zstd.CompressionParameter.compression_level: 3,
        zstd.CompressionParameter.nb_workers: min(cores(), 8),
    }
    with zstd.ZstdFile(blob, "wb", options=options) as compressor:
        for node in nodes:
            _send([node.header()], hash_tar, compressor.write)
            _send(node.chunks(), hash_tar, compressor.write)
            _send([node.padding], hash_tar, compressor.write)
        _send([END], hash_tar, compressor.write)


def _write_gzip(write: Write, nodes: list[Node], hash_tar: Write, compare_copies: bool) -> None:
    gzip = GzipMembers(write)
    for node in nodes:
        _send([node.header()], hash_tar, gzip.write)
        if node.wheel and node.size >= _SMALLEST_COPIED:
            wheel, members = _deflated_members(node.wheel)
            crc = 0
            for chunk in node.chunks():
                hash_tar(chunk)
                crc = isal_zlib.crc32(chunk, crc)
            member = members.get((posixpath.basename(node.path), node.size, crc))
            if member and (not compare_copies or _has_bytes(node, contents(wheel, member))):
                gzip.copy(member, stored_bytes(wheel, member))
            else:
                _send(node.chunks(), gzip.write)
        else:
            _send(node.chunks(), hash_tar, gzip.write)
        _send([node.padding], hash_tar, gzip.write)
    _send([END], hash_tar, gzip.write)
    gzip.flush()


def _send(chunks: Iterable[bytes], *receivers: Write) -> None:
    for chunk in chunks:
        for receive in receivers:
            receive(chunk)


@cache
def _deflated_members(
    path: str,
) -> tuple[zipfile.ZipFile, dict[tuple[str, int, int], zipfile.ZipInfo]]:
    """By file name, size and CRC: those that installing has checked, and that none resembles."""
    wheel = zipfile.ZipFile(path)
    listed = [
        ((posixpath.basename(member.filename), member.file_size, member.CRC), member)
        for member in wheel.NameToInfo.values()
    ]
    counts = Counter(key for key, _ in listed)
    return wheel, {
        key: member
        for key, member in listed
        if counts[key] == 1 and member.compress_type == zipfile.ZIP_DEFLATED
        if "__pycache__" not in member.filename and key[0] != "RECORD"
    }


def _has_bytes(node: Node, expected: Iterator[bytes]) -> bool:
    """For `expected` of the node's size."""
    assert not isinstance(node.content, bytes)
    with Path(node.content.file).open("rb") as file:
        file.seek(node.content.start)
        return all(file.read(len(chunk)) == chunk for chunk in expected)
