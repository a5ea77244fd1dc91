"""Installs one conda package in a store path, as it is to be in the image's Python prefix."""

import asyncio
import json
import mmap
import os
from pathlib import Path

import rattler

from ..lib.bytecode import compile_bytecode, site_packages
from ..lib.elf import patch_program, read_elf
from ..lib.step import original_name, run_step
from ..lib.trees import regular_files, remove, walk
from .conda_contents import FOLDER, Contents
from .place import IMAGE_PREFIX

# direct_url.json has the folder where the package was built, which `pip freeze` would print.
_LEFT_OUT = (
    "conda-meta",
    "CACHEDIR.TAG",
    ".guard",
    "lib/python*/site-packages/*.dist-info/direct_url.json",
)


def main(
    out: Path, name: str, archive: str, interpreter: str | None, loader: str, elf_machine: str
) -> None:
    """`interpreter` is None for a package that does not depend on Python."""
    site = site_packages(Path(interpreter)) if interpreter else None
    out.mkdir()
    asyncio.run(_unpack(archive, out, site))
    for path in [path for pattern in _LEFT_OUT for path in out.glob(pattern)]:
        remove(path)

    for path in regular_files(out):
        elf = read_elf(path, elf_machine) if path.stat().st_mode & 0o100 else None
        if elf and elf.is_program:
            patch_program(elf, loader, [])

    files = [path for path in walk(out) if path.is_symlink() or path.is_file()]
    files = [path for path in files if path.parent.name != "__pycache__"]
    contents = Contents(
        store_name=original_name(out),
        files=[str(path.relative_to(out)) for path in files],
        naming_prefix=[str(path.relative_to(out)) for path in files if _names_prefix(path)],
    )
    (out / FOLDER).mkdir(parents=True)
    (out / FOLDER / f"{name}.json").write_text(json.dumps(contents))
    if site:
        compile_bytecode(Path(f"{interpreter}/bin/python3"), out / site, IMAGE_PREFIX / site)


async def _unpack(archive: str, out: Path, site: Path | None) -> None:
    scratch = Path(os.environ["TMPDIR"])
    named = scratch / original_name(archive)
    named.symlink_to(archive)
    records = [await rattler.RepoDataRecord.from_package_archive(named)]
    if site:
        # rattler places a noarch package, and writes its commands, for the Python that it is given.
        version = site.parent.name.removeprefix("python")
        python = rattler.PackageRecord("python", version, "0", 0, "noarch")  # type: ignore[arg-type]
        file = f"python-{version}-0.conda"
        records.append(rattler.RepoDataRecord(python, file, f"file:///{file}", "file:///"))
    await rattler.install(
        records,
        out,
        cache_dir=scratch / "packages",
        ignored_packages={"python"},
        alternative_target_prefix=IMAGE_PREFIX,
        execute_link_scripts=False,
        show_progress=False,
    )
    remove(scratch / "packages")


def _names_prefix(path: Path) -> bool:
    if path.is_symlink() or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        return content.find(bytes(IMAGE_PREFIX)) >= 0


if __name__ == "__main__":
    run_step(main)
