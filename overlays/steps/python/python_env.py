"""Joins an interpreter and installed wheels into one Python prefix."""

import glob
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..lib.bytecode import site_packages
from ..lib.elf import Elf, patch_program, read_elf, set_rpath
from ..lib.step import clean_environment, run, run_step
from ..lib.trees import entries_below, join, write_program
from .clashes import clashes_among
from .host_toolkits import hide_host_toolkits

# Wheels whose libraries other packages link to, or open by bare name.
_SHARED_LIBRARY_FOLDERS = ("nvidia/*/lib", "cusparselt/lib", "torch/lib")


def main(
    out: Path,
    interpreter: str,
    loader: str,
    elf_machine: str,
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
        Path(loader).parent,
    ]
    # A copy, as Python takes its prefix from the real path of its executable.
    python = out / "bin" / (base / "bin/python3").resolve().name
    write_program(python, python.read_bytes())
    set_rpath(python, search_path)

    for package in packages:
        for file in _executable_files(package):
            place = out / file.relative_to(package)
            if place.resolve() != file or any(folder.is_symlink() for folder in place.parents):
                continue
            if elf := read_elf(file, elf_machine):
                _copy_program(elf, place, loader if for_builds else None, search_path)
            elif place.parent == out / "bin":
                _copy_python_script(file, place, base, out)

    if for_builds:
        hide_host_toolkits(site)
    _publish_libraries(out / "share/nixgen", site, search_path)
    run(python, "-c", f"import sys; assert sys.prefix == {str(out)!r}", env=clean_environment())


def _executable_files(folder: str) -> Iterator[Path]:
    for entry in entries_below(folder):
        if entry.is_file(follow_symlinks=False) and entry.stat().st_mode & 0o100:
            yield Path(entry.path)


def _is_python_program(path: Path) -> bool:
    return path.name.startswith(("python", "pydoc"))


def _link_interpreter_programs(base: Path, out: Path) -> None:
    """Runs before `join`, so that these folders are real and no package replaces `python`."""
    (out / "share/nixgen").mkdir(parents=True)
    (out / "bin").mkdir()
    for program in filter(_is_python_program, (base / "bin").iterdir()):
        (out / "bin" / program.name).symlink_to(
            program.readlink() if program.is_symlink() else program
        )


def _link_winners(packages: list[str], preferred: list[str], out: Path) -> None:
    """`join` takes the first package's file. This links another's where that one must win."""
    for clash in clashes_among(packages, preferred):
        if clash.winner != clash.owners[0]:
            file = clash.winner.prefix / clash.path
            bytecode = (file.parent / "__pycache__").glob(f"{glob.escape(file.stem)}.*.pyc")
            for kept in (file, *(bytecode if file.suffix == ".py" else ())):
                place = out / kept.relative_to(clash.winner.prefix)
                place.parent.mkdir(parents=True, exist_ok=True)
                if not place.is_symlink():
                    place.symlink_to(kept)


def _copy_program(program: Elf, place: Path, loader: str | None, search_path: list[Path]) -> None:
    """Replaces the link by a copy if that is to be patched, or if its $ORIGIN must be in here."""
    if program.is_program and (loader or any("ORIGIN" in entry for entry in program.rpath)):
        write_program(place, program.path.read_bytes())
        if loader:
            patch_program(replace(program, path=place), loader, search_path)


def _copy_python_script(file: Path, place: Path, base: Path, out: Path) -> None:
    """Replaces the link by a copy that starts this environment's Python."""
    script = file.read_bytes()
    shebang = re.match(rb"#!(%s/bin/|/usr/bin/env |/usr/bin/)python[\d.]*" % bytes(base), script)
    if shebang:
        write_program(place, b"#!%s/bin/python3%s" % (bytes(out), script[shebang.end() :]))


def _publish_libraries(folder: Path, site: Path, search_path: list[Path]) -> None:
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
