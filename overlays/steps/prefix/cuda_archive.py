"""Reads one .deb or tar archive of a CUDA toolkit. nixgen runs this when it locks too."""

import lzma
import posixpath
import re
import shutil
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, BinaryIO

from ..lib.ar import MAGIC
from ..lib.deb import open_deb
from ..lib.step import BuildError, run_step

_DEBIAN_TOOLKIT = "usr/lib/nvidia-cuda-toolkit"
# The other static libraries are copies of the math libraries: 2.7 GB in CUDA 11.8.
_KEPT_STATIC_LIBRARIES = re.compile(r"lib/lib(cudadevrt|cudart|cufilt|culibos|nvptx).*\.a")
# CUPTI loads the last four, which have no version in their names.
_AT_RUN_TIME = re.compile(
    r"lib/([^/]+\.so\.[\d.]+|lib(checkpoint|nvperf_host|nvperf_target|pcsamplingutil)\.so)"
)


@dataclass(frozen=True)
class Layout:
    """Maps the paths in one platform's archives to their places in the toolkit."""

    multiarch: str
    cuda_target: str

    def place_of(self, name: str) -> str | None:
        """None for a file that is left out."""
        path = posixpath.normpath(f"/{name}").lstrip("/")
        for pattern, template in self._rules().items():
            if found := re.fullmatch(pattern, path):
                place = re.sub("^lib64/", "lib/", found.expand(template))
                is_unused = place.endswith(".a") and not _KEPT_STATIC_LIBRARIES.match(place)
                return place if place and not is_unused else None
        return None

    def _rules(self) -> dict[str, str]:
        """The first pattern that matches counts. An empty place leaves the file out."""
        debian = _DEBIAN_TOOLKIT
        # NVIDIA's .deb files have the first of these top folders, and its tar archives the second.
        nvidia = "(?:usr/local/cuda[^/]*|(?!usr/|etc/|var/)[^/]+)"
        return {
            # Debian spreads the toolkit over /usr, and wraps nvcc in scripts for the host's GCC.
            f"{debian}/bin/cicc": "nvvm/bin/cicc",
            f"{debian}/bin/(nvcc|crt/.+)": r"bin/\1",
            f"{debian}/(libdevice/.+)": r"nvvm/\1",
            f"{debian}/.+|usr/lib/cuda/.+|usr/bin/(nvcc|compute-sanitizer|TreeLauncher.+)": "",
            "usr/share/doc/([^/]+)/copyright": r"share/licenses/\1",
            f"usr/lib/{self.multiarch}/(.+)": r"lib/\1",
            "(?:usr/|usr/local/)?((bin|include|lib|lib64|nvvm)/.+)": r"\1",
            "opt/.+": r"\g<0>",
            "([^/]+)/LICENSE": r"share/licenses/\1",
            f"{nvidia}/(?:targets/{self.cuda_target}/)?([^/]+/.+)": r"\1",
        }


def prefix_of(place: str) -> str:
    return "cuda-runtime" if _AT_RUN_TIME.fullmatch(place) else "cuda"


def members(
    archive: Path, layout: Layout
) -> Iterator[tuple[str, tarfile.TarInfo, IO[bytes] | None]]:
    """Each file and link with its place. A file's bytes can be read until the next one is taken."""
    try:
        with archive.open("rb") as file, _open_tar_or_deb(file) as tar:
            for member in tar:
                if not member.isdir() and (place := layout.place_of(member.name)):
                    yield place, member, tar.extractfile(member) if member.isfile() else None
    except (tarfile.TarError, lzma.LZMAError, EOFError, ValueError) as error:
        raise BuildError(f"it cannot be read as a .deb or a tar archive: {error}") from error


def _open_tar_or_deb(file: BinaryIO) -> tarfile.TarFile:
    is_deb = file.read(len(MAGIC)) == MAGIC
    file.seek(0)
    return open_deb(file) if is_deb else tarfile.open(fileobj=file, mode="r|*")


def main(out: Path, archive: str, prefix: str, multiarch: str, cuda_target: str) -> None:
    out.mkdir()
    layout = Layout(multiarch, cuda_target)
    links = {}
    for place, member, content in members(Path(archive), layout):
        if prefix_of(place) != prefix:
            continue
        if content:
            (out / place).parent.mkdir(parents=True, exist_ok=True)
            with (out / place).open("wb") as file:
                shutil.copyfileobj(content, file)
            (out / place).chmod(0o755 if member.mode & 0o100 else 0o644)
        else:
            folder = posixpath.dirname(member.name) if member.issym() else ""
            links[place] = layout.place_of(posixpath.join(folder, member.linkname))
    # Links come last, so that no file is written through one.
    for place, target in sorted(links.items(), reverse=True):
        if target and not (out / place).exists():
            (out / place).parent.mkdir(parents=True, exist_ok=True)
            (out / place).symlink_to(posixpath.relpath(f"/{target}", f"/{place}/.."))


if __name__ == "__main__":
    run_step(main)
