"""Reads one .deb or tar archive of a CUDA toolkit. nixgen runs this when it locks too."""

import lzma
import posixpath
import re
import shutil
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, BinaryIO

from ..lib.step import BuildError, run_step

_DEB = b"!<arch>\n"
_DEBIANS = "usr/lib/nvidia-cuda-toolkit"

# Where a file goes in the toolkit. The first match counts, and None leaves the file out.
_PLACES = {
    # Debian spreads the toolkit over /usr, and wraps nvcc in scripts that pick the host's GCC.
    f"{_DEBIANS}/bin/cicc": "nvvm/bin/cicc",
    f"{_DEBIANS}/bin/(nvcc|crt/.+)": r"bin/\1",
    f"{_DEBIANS}/(libdevice/.+)": r"nvvm/\1",
    f"{_DEBIANS}/.+|usr/lib/cuda/.+|usr/bin/(nvcc|compute-sanitizer|TreeLauncher.+)": None,
    "usr/share/doc/([^/]+)/copyright": r"share/licenses/\1",
    "usr/lib/x86_64-linux-gnu/(.+)": r"lib/\1",
    "(?:usr/|usr/local/)?((bin|include|lib|lib64|nvvm)/.+)": r"\1",
    "opt/.+": r"\g<0>",
    # NVIDIA's .deb files have the first of these folders, and its tar archives the second.
    "([^/]+)/LICENSE": r"share/licenses/\1",
    r"(usr/local/cuda[^/]*|(?!usr/|etc/|var/)[^/]+)/(targets/x86_64-linux/)?(?P<rest>[^/]+/.+)": (
        r"\g<rest>"
    ),
}
# The others are copies of the math libraries: 2.7 GB in CUDA 11.8.
_COMPILERS_STATIC_LIBRARIES = re.compile(r"lib/lib(cudadevrt|cudart|cufilt|culibos|nvptx).*\.a")
# CUPTI loads the last four, which have no version in their names.
_AT_RUN_TIME = re.compile(
    r"lib/([^/]+\.so\.[\d.]+|lib(checkpoint|nvperf_host|nvperf_target|pcsamplingutil)\.so)"
)


def place_of(name: str) -> str | None:
    path = posixpath.normpath(f"/{name}").lstrip("/")
    for pattern, template in _PLACES.items():
        if found := re.fullmatch(pattern, path):
            place = template and re.sub("^lib64/", "lib/", found.expand(template))
            is_static = place and place.endswith(".a")
            return (
                None if is_static and not _COMPILERS_STATIC_LIBRARIES.match(place or "") else place
            )
    return None


def prefix_of(place: str) -> str:
    return "cuda-runtime" if _AT_RUN_TIME.fullmatch(place) else "cuda"


def members(archive: Path) -> Iterator[tuple[str, tarfile.TarInfo, IO[bytes] | None]]:
    """Each file and link with its place. A file's bytes can be read until the next one is taken."""
    try:
        with archive.open("rb") as file, tarfile.open(fileobj=_at_tar(file), mode="r|*") as tar:
            for member in tar:
                if not member.isdir() and (place := place_of(member.name)):
                    yield place, member, tar.extractfile(member) if member.isfile() else None
    except (tarfile.TarError, lzma.LZMAError, EOFError, ValueError) as error:
        raise BuildError(f"it cannot be read as a .deb or a tar archive: {error}") from error


def _at_tar(file: BinaryIO) -> BinaryIO:
    """A .deb is an ar archive, whose members each have a header of 60 bytes and an even size."""
    if file.read(len(_DEB)) != _DEB:
        file.seek(0)
        return file
    while True:
        header = file.read(60)
        size = header[48:58].strip()
        if not size.isdigit() or file.tell() + int(size) > Path(file.name).stat().st_size:
            raise ValueError("it is cut off or damaged")
        if header.startswith(b"data.tar.zst"):
            raise ValueError("it is packed with zstd; `dpkg-deb --fsys-tarfile` makes a tar of it")
        if header.startswith(b"data.tar"):
            return file
        file.seek(int(size) + int(size) % 2, 1)


def main(out: Path, archive: str, prefix: str) -> None:
    out.mkdir()
    links = {}
    for place, member, content in members(Path(archive)):
        if prefix_of(place) != prefix:
            continue
        if content:
            (out / place).parent.mkdir(parents=True, exist_ok=True)
            with (out / place).open("wb") as file:
                shutil.copyfileobj(content, file)
            (out / place).chmod(0o755 if member.mode & 0o100 else 0o644)
        else:
            folder = posixpath.dirname(member.name) if member.issym() else ""
            links[place] = place_of(posixpath.join(folder, member.linkname))
    # Last, so that nothing is written through one.
    for place, target in sorted(links.items(), reverse=True):
        if target and not (out / place).exists():
            (out / place).parent.mkdir(parents=True, exist_ok=True)
            (out / place).symlink_to(posixpath.relpath(f"/{target}", f"/{place}/.."))


if __name__ == "__main__":
    run_step(main)
