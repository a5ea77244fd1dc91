"""Writes bootstrap.toml in nixgen/pins anew. Doing so changes the digest of every image."""

import asyncio
from pathlib import Path

import rattler

from nixgen.lock.file import to_toml
from nixgen.pins import pinned_bootstrap
from nixgen.resolve.conda.solver import PLATFORMS, Conda, locked
from nixgen.stack.platforms import DEFAULT_PLATFORM

# As .tar.bz2, which busybox can read.
UNPACKER = [
    ("sysroot_linux-64", "2.17", "h4a8ded7_13"),
    ("libzlib", "1.2.12", "h166bdaf_4"),
    ("zstd", "1.5.2", "h6239696_4"),
]
GLIBC = ("sysroot_linux-64", "2.39", "hc4b9eeb_6")
STEP_PYTHON = (
    "python=3.14 packaging patchelf py-rattler pyelftools pyproject_hooks python-installer"
)


def exactly(name: str, version: str, build: str) -> rattler.RepoDataRecord:
    query = rattler.Gateway().query(
        ["conda-forge"], PLATFORMS, [f"{name} =={version} {build}"], recursive=False
    )
    return next(record for records in asyncio.run(query) for record in records)


def pin(record: rattler.RepoDataRecord) -> dict[str, str]:
    package = locked(record)
    return {"url": package.url, "sha256": package.sha256}


def main() -> None:
    seed = pinned_bootstrap(DEFAULT_PLATFORM).seed
    python = Conda(exclude_newer=None, offline=False).solve(dict.fromkeys(STEP_PYTHON.split(), ()))
    document = {
        "seed": {"url": seed.url, "sha256": seed.sha256},
        "unpacker": [pin(exactly(*package)) for package in UNPACKER],
        "python": [pin(record) for _, record in sorted(python.items())],
        "glibc": {"name": GLIBC[0], "version": GLIBC[1], **pin(exactly(*GLIBC))},
    }
    target = Path(__file__).parent.parent / "nixgen/pins/x86_64-linux/bootstrap.toml"
    target.write_text(f"# Written by scripts/pin-bootstrap.py.\n{to_toml(document)}")


if __name__ == "__main__":
    main()
