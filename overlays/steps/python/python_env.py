"""Joins an interpreter and installed wheels into one Python prefix."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from ..compile.host_toolkits import hide_host_toolkits
from ..lib.bytecode import site_packages
from ..lib.elf import adopt_program, read_elf, set_rpath
from ..lib.step import clean_environment, run, run_step
from ..lib.trees import entries_below, join, write_program
from .clashes import clashes_among

# Wheels whose libraries other packages link to, or open by bare name.
_SHARED_LIBRARY_FOLDERS = ("nvidia/*/lib", "cusparselt/lib", "torch/lib")


def main(
    out: Path,
    interpreter: str,
    glibc: str,
    runtime: str,
    packages: list[str],
    preferred: list[str],
    libraries: list[str],
    for_builds: bool,
) -> None:
    base = Path(interpreter)
    site = out / site_packages(base)
    _link_interpreter_programs(base, out)
    _link_winners(packages, preferred, out)
    # Real folders, as wheels find each other's libraries through $ORIGIN/../..
    join(
        [*map(Path, packages), base],
        out,
        # As text, since Path.is_relative_to would take a second for torch's folders.
        must_be_real=lambda path: f"{path}/".startswith(f"{site}/") or path in site.parents,
    )
    for program in sorted((out / "bin").iterdir()):
        if program.resolve().is_relative_to(base) and not _is_python_program(program):
            program.unlink()

    shared = [folder for place in _SHARED_LIBRARY_FOLDERS for folder in sorted(site.glob(place))]
    search_path = [
        Path(runtime, "lib"),
        *shared,
        *(Path(prefix, "lib") for prefix in libraries),
        base / "lib",
        Path(glibc, "lib"),
    ]
    # A copy, as Python takes its prefix from the real place of its executable.
    python = out / "bin" / (base / "bin/python3").resolve().name
    write_program(python, python.read_bytes())
    set_rpath(python, search_path)

    for package in packages:
        for file in _executable_files(package):
            place = out / file.relative_to(package)
            if place.resolve() == file:
                _relocate_program(
                    file, place, base, out, glibc if for_builds else None, search_path
                )

    if for_builds:
        hide_host_toolkits(site)
    _publish(out / "share/nixgen", site, search_path)
    run(python, "-c", f"import sys; assert sys.prefix == {str(out)!r}", env=clean_environment())


def _executable_files(folder: str) -> Iterator[Path]:
    for entry in entries_below(folder):
        if entry.is_file(follow_symlinks=False) and entry.stat().st_mode & 0o100:
            yield Path(entry.path)


def _is_python_program(path: Path) -> bool:
    return path.name.startswith(("python", "pydoc"))


def _link_interpreter_programs(base: Path, out: Path) -> None:
    """Makes the folders that this step writes in real ones, and gives Python its names first."""
    (out / "share/nixgen").mkdir(parents=True)
    (out / "bin").mkdir()
    for program in filter(_is_python_program, (base / "bin").iterdir()):
        (out / "bin" / program.name).symlink_to(
            program.readlink() if program.is_symlink() else program
        )


def _link_winners(packages: list[str], preferred: list[str], out: Path) -> None:
    """Where packages clash and the first is not the one to keep, as `join` would take that."""
    for clash in clashes_among(packages, preferred):
        if clash.winner != clash.owners[0]:
            file = clash.winner.prefix / clash.path
            bytecode = (file.parent / "__pycache__").glob(f"{glob.escape(file.stem)}.*.pyc")
            for kept in (file, *(bytecode if file.suffix == ".py" else ())):
                place = out / kept.relative_to(clash.winner.prefix)
                place.parent.mkdir(parents=True, exist_ok=True)
                if not place.is_symlink():
                    place.symlink_to(kept)


def _relocate_program(
    file: Path, place: Path, base: Path, out: Path, glibc: str | None, search_path: list[Path]
) -> None:
    """Replaces the link to a program by a copy, where the program would miss the joined tree."""
    if any(folder.is_symlink() for folder in place.parents):
        return
    if elf := read_elf(file):
        if elf.is_program and (glibc or any("ORIGIN" in entry for entry in elf.rpath)):
            write_program(place, file.read_bytes())
            if glibc and (copy := read_elf(place)):
                adopt_program(copy, glibc, search_path)
    elif place.parent == out / "bin":
        script = file.read_bytes()
        shebang = re.match(
            rb"#!(%s/bin/|/usr/bin/env |/usr/bin/)python[\d.]*" % bytes(base), script
        )
        if shebang:
            write_program(place, b"#!%s/bin/python3%s" % (bytes(out), script[shebang.end() :]))


def _publish(folder: Path, site: Path, search_path: list[Path]) -> None:
    """Offers the wheels' CUDA libraries to the loader's cache and to compilers."""
    (folder / "library-path").write_text("".join(f"{entry}\n" for entry in search_path))
    join(sorted(site.glob("nvidia/*/include")), folder / "include", must_be_real=lambda _: False)
    (folder / "lib").mkdir()
    for library in sorted(site.glob("nvidia/*/lib/lib*.so*")):
        # Wheels have no libcublas.so, which is the name that `-lcublas` looks for.
        for name in (library.name, library.name.partition(".so")[0] + ".so"):
            if not (folder / "lib" / name).exists():
                (folder / "lib" / name).symlink_to(library)


if __name__ == "__main__":
    run_step(main)
