"""The standard folders of a Linux system, filled with links into the store."""

from pathlib import Path
from typing import Any

from ..lib.library_folders import library_folders
from ..lib.step import run_step
from .loader_cache import loader_cache
from .root_archive import Entry, write_archive


def main(
    out: Path,
    entries: list[dict[str, Any]],
    env: str,
    glibc: str,
    libraries: list[str],
    loader_folder: str,
    elf_machine: str,
    loader_cache_flags: int,
) -> None:
    folders = library_folders(libraries)
    links = {
        f"{place}/{path.name}": path
        for place, paths in [
            (loader_folder, Path(glibc).glob("lib/*.so.*")),
            ("/usr/bin", Path(glibc).glob("bin/*")),
            ("/usr/bin", Path(env).glob("bin/*")),
        ]
        for path in paths
    }
    write_archive(
        out,
        [
            *(Entry(at, link=str(path)) for at, path in links.items()),
            Entry("/etc/ld.so.conf.d/nixgen.conf", text="".join(f"{f}\n" for f in folders)),
            Entry("/etc/ld.so.cache", text=loader_cache(folders, elf_machine, loader_cache_flags)),
            *(Entry(**entry) for entry in entries),
        ],
    )


if __name__ == "__main__":
    run_step(main)
