"""Regenerates nixgen/pins/SYSTEM/debian-cuda.toml from the package index of Debian 12."""

import email
import lzma
from pathlib import Path

import click

from nixgen.lock.file import to_toml
from nixgen.net.download import download
from nixgen.stack.platforms import DEFAULT_PLATFORM, PLATFORMS

NPP = ("c", "ial", "icc", "idei", "if", "ig", "im", "ist", "isu", "itc", "s")
# The compiler with all headers, the runtime, and each of `cuda.libraries`.
PARTS = {
    "compiler": [
        *("nvidia-cuda-toolkit", "nvidia-cuda-dev", "libnvidia-ml-dev"),
        *("libcu++-dev", "libcub-dev", "libthrust-dev", "libcufile-dev", "libcupti-dev"),
    ],
    "cudart": ["libcudart11.0"],
    "cublas": ["libcublas11", "libcublaslt11"],
    "cufft": ["libcufft10", "libcufftw10"],
    "cufile": ["libcufile0"],
    "cupti": ["libcupti11.8"],
    "curand": ["libcurand10"],
    "cusolver": ["libcusolver11", "libcusolvermg11", "libcublas11", "libcublaslt11"],
    "cusparse": ["libcusparse11"],
    "npp": [f"libnpp{part}11" for part in NPP],
    "nvjpeg": ["libnvjpeg11"],
    "nvrtc": ["libnvrtc11.2", "libnvrtc-builtins11.8"],
    "nvtx": ["libnvtoolsext1"],
}


@click.command()
@click.argument("system", type=click.Choice(list(PLATFORMS)), default=DEFAULT_PLATFORM.system)
def main(system: str) -> None:
    arch = PLATFORMS[system].debian
    sources = {}
    for area in ("main", "non-free"):
        index = download(f"mirror://debian/dists/bookworm/{area}/binary-{arch}/Packages.xz")
        for stanza in lzma.decompress(index.read_bytes()).decode().strip().split("\n\n"):
            fields = email.message_from_string(stanza)
            sources[fields["Package"]] = {
                "url": f"mirror://debian/{fields['Filename']}",
                "sha256": fields["SHA256"],
                "size": int(fields["Size"]),
            }
    document = {part: [sources[name] for name in names] for part, names in PARTS.items()}
    target = Path(__file__).parent.parent / "nixgen/pins" / system / "debian-cuda.toml"
    target.write_text(f"# Written by scripts/pin-debian-cuda.py.\n{to_toml(document)}")


if __name__ == "__main__":
    main()
