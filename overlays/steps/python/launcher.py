"""What makes a folder a Python prefix: its own `python`, and the libraries that this finds."""

from collections.abc import Sequence
from pathlib import Path

from ..lib.elf import set_rpath
from ..lib.trees import join, link_text, walk, write_program

# Wheels whose libraries other packages link to, or open by bare name.
_SHARED_LIBRARY_FOLDERS = ("nvidia/*/lib", "cusparselt/lib", "torch/lib")


def link_interpreter_programs(base: Path, out: Path) -> None:
    """Runs before `join`, so that these folders are real and no package replaces `python`."""
    (out / "share/nixgen").mkdir(parents=True)
    (out / "bin").mkdir()
    for program in filter(_is_python_program, (base / "bin").iterdir()):
        (out / "bin" / program.name).symlink_to(
            program.readlink() if program.is_symlink() else program
        )


def write_launcher(
    out: Path,
    base: Path,
    *,
    sites: Sequence[Path],
    site_at: Path,
    runtime: str,
    libraries: Sequence[str],
    loader: str,
) -> list[Path]:
    """Finishes the joined prefix `out`, and returns its search path for libraries.

    `sites` are the folders that hold the packages now. They will all be seen at `site_at`.
    """
    for program in sorted((out / "bin").iterdir()):
        if program.resolve().is_relative_to(base) and not _is_python_program(program):
            program.unlink()

    shared = [site_at / inner for glob in _SHARED_LIBRARY_FOLDERS for inner in _found(sites, glob)]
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

    published = out / "share/nixgen"
    (published / "library-path").write_text("".join(f"{entry}\n" for entry in search_path))
    _publish_headers(published / "include", sites, site_at)
    _publish_libraries(published / "lib", sites, site_at)
    return search_path


def _is_python_program(path: Path) -> bool:
    return path.name.startswith(("python", "pydoc"))


def _found(sites: Sequence[Path], glob: str) -> list[Path]:
    return sorted({path.relative_to(site) for site in sites for path in site.glob(glob)})


def _publish_headers(folder: Path, sites: Sequence[Path], site_at: Path) -> None:
    """Offers the headers of NVIDIA's wheels to compilers."""
    folders = (site / inner for inner in _found(sites, "nvidia/*/include") for site in sites)
    join([one for one in folders if one.exists()], folder, must_be_real=lambda _: False)
    for link in list(filter(Path.is_symlink, walk(folder))):
        target = Path(link_text(link))
        if site := next(filter(target.is_relative_to, sites), None):
            link.unlink()
            link.symlink_to(site_at / target.relative_to(site))


def _publish_libraries(folder: Path, sites: Sequence[Path], site_at: Path) -> None:
    folder.mkdir()
    for library in _found(sites, "nvidia/*/lib/lib*.so*"):
        # Wheels have no libcublas.so, which is the name that `-lcublas` looks for.
        for name in (library.name, library.name.partition(".so")[0] + ".so"):
            if not (folder / name).is_symlink():
                (folder / name).symlink_to(site_at / library)
