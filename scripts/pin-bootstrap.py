"""Regenerates nixgen/pins/SYSTEM/bootstrap.toml. This changes the digest of every image.

The seed is kept as that file has it. bootstrap-specs.toml names all else but the Python.
"""

import asyncio
import tomllib
from pathlib import Path

import click
import rattler

from nixgen.lock.file import to_toml
from nixgen.resolve.conda.solver import Conda, as_locked
from nixgen.stack.platforms import DEFAULT_PLATFORM, PLATFORMS, Platform

STEP_PYTHON = (
    "python=3.14 packaging patchelf py-rattler pyelftools pyproject_hooks python-installer"
)


def find_record(spec: str, platform: Platform) -> rattler.RepoDataRecord:
    subdirs = [rattler.Subdir(name) for name in (platform.conda, "noarch")]
    query = rattler.Gateway().query(["conda-forge"], subdirs, [spec], recursive=False)
    return next(record for records in asyncio.run(query) for record in records)


def pin(record: rattler.RepoDataRecord) -> dict[str, str]:
    package = as_locked(record)
    return {"url": package.url, "sha256": package.sha256}


@click.command()
@click.argument("system", type=click.Choice(list(PLATFORMS)), default=DEFAULT_PLATFORM.system)
def main(system: str) -> None:
    platform = PLATFORMS[system]
    target = Path(__file__).parent.parent / "nixgen/pins" / system / "bootstrap.toml"
    pinned = tomllib.loads(target.read_text())
    specs = tomllib.loads(target.with_name("bootstrap-specs.toml").read_text())
    conda = Conda(exclude_newer=None, offline=False, platform=platform)
    python = conda.solve(dict.fromkeys(STEP_PYTHON.split(), ()))
    glibc = find_record(specs["glibc"], platform)
    document = {
        "seed": pinned["seed"],
        "unpacked-seed": pinned["unpacked-seed"],
        "unpacker": [pin(find_record(spec, platform)) for spec in specs["unpacker"]],
        "python": [pin(record) for _, record in sorted(python.items())],
        "compressors": [pin(find_record(spec, platform)) for spec in specs["compressors"]],
        "glibc": {"name": glibc.name.normalized, "version": str(glibc.version), **pin(glibc)},
    }
    target.write_text(f"# Written by scripts/pin-bootstrap.py.\n{to_toml(document)}")


if __name__ == "__main__":
    main()
