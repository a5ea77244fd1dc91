"""The standard folders of a Linux system, filled with links into the store."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..lib.library_folders import library_folders
from ..lib.step import run_step
from ..python.place import IMAGE_PREFIX
from .loader_cache import Library, is_library_name, libraries_in, loader_cache
from .root_archive import Entry, nodes_of
from .tar import write_tar


def main(
    out: Path,
    entries: list[dict[str, Any]],
    env: str,
    glibc: str,
    libraries: list[str],
    wheel_indexes: list[str],
    loader_folder: str,
    elf_machine: str,
    loader_cache_flags: int,
) -> None:
    folders = library_folders(libraries)
    found = [
        library
        for folder in folders
        for library in (
            _in_wheels(folder, wheel_indexes)
            if folder.is_relative_to(IMAGE_PREFIX)
            else libraries_in(folder, elf_machine)
        )
    ]
    # NVIDIA's hooks write the cache anew, and it then lacks aliases such as NCCL's libnccl-net.so.
    # The loader searches its own folder for whatever the cache lacks.
    aliases = [library.path for library in reversed(found) if library.is_alias]
    links = {
        f"{place}/{path.name}": path
        for place, paths in [
            (loader_folder, aliases),
            (loader_folder, Path(glibc).glob("lib/*.so.*")),
            ("/usr/bin", Path(glibc).glob("bin/*")),
            ("/usr/bin", Path(env).glob("bin/*")),
        ]
        for path in paths
    }
    listed = (library.path for library in found if library.is_listed)
    own = [
        *(Entry(at, link=str(path)) for at, path in links.items()),
        Entry("/etc/ld.so.conf.d/nixgen.conf", text="".join(f"{f}\n" for f in folders)),
        Entry("/etc/ld.so.cache", text=loader_cache(listed, loader_cache_flags)),
    ]
    write_tar(out, nodes_of([*own, *(Entry(**entry) for entry in entries)]))


def _in_wheels(folder: Path, indexes: list[str]) -> Iterator[Library]:
    """The libraries that will be in `folder`, according to check/index_binaries.py."""
    in_site = Path(str(folder).partition("/site-packages/")[2])
    for binary in (binary for index in indexes for binary in json.loads(Path(index).read_bytes())):
        name, *sonames = binary["names"]
        if Path(binary["path"]).parent == in_site and is_library_name(name):
            yield Library(folder / name, next(iter(sonames), None))


if __name__ == "__main__":
    run_step(main)
