"""Reading ELF files, and pointing programs at the store's loader."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from .step import BuildError, run


@dataclass(frozen=True)
class Elf:
    path: Path
    has_loader: bool
    soname: str | None
    needed: list[str]
    rpath: list[str]

    @property
    def is_program(self) -> bool:
        # A few libraries, such as libcap, can also be run.
        return self.has_loader and ".so" not in self.path.name

    def search_path(self) -> list[Path]:
        origin = str(self.path.parent)
        return [
            Path(entry.replace("${ORIGIN}", origin).replace("$ORIGIN", origin))
            for entry in self.rpath
        ]


def read_elf(path: Path, elf_machine: str) -> Elf | None:
    """How `path` is linked; None unless it is a dynamically linked file for `elf_machine`.

    Packages may carry files for other machines. check/compiled_files.py reports those that a
    compile must not install.
    """
    with path.open("rb") as stream:
        if stream.read(4) != b"\x7fELF":
            return None
        try:
            file = ELFFile(stream)
            # In one pass, as pyelftools parses the file's sections again for each.
            segments = {segment["p_type"]: segment for segment in file.iter_segments()}
            dynamic = segments.get("PT_DYNAMIC")
            if file["e_machine"] != elf_machine or dynamic is None:
                return None
            tags = list(dynamic.iter_tags())  # type: ignore[attr-defined]
        except ELFError:
            return None  # Packages ship damaged ELF files as test data.

    def values(kind: str) -> list[str]:
        return [getattr(tag, kind) for tag in tags if hasattr(tag, kind)]

    rpath = ":".join(values("runpath") or values("rpath"))
    return Elf(
        path=path,
        has_loader="PT_INTERP" in segments,
        soname=next(iter(values("soname")), None),
        needed=values("needed"),
        rpath=[entry for entry in rpath.split(":") if entry],
    )


def set_rpath(path: Path, directories: Sequence[str | Path]) -> None:
    """Sets DT_RPATH which, unlike DT_RUNPATH, also serves the libraries that a program loads."""
    entries = dict.fromkeys(map(str, directories))
    run("patchelf", "--force-rpath", "--set-rpath", ":".join(entries), path)


def patch_program(program: Elf, loader: str, libraries: Sequence[str | Path]) -> None:
    """Makes `program` run with `loader`, and with the glibc in that folder."""
    program.path.chmod(0o755)
    # Two calls, in this order: patchelf corrupts some non-PIE programs otherwise, and exits 0.
    set_rpath(program.path, [*program.rpath, *libraries, Path(loader).parent])
    run("patchelf", "--set-interpreter", loader, program.path)

    # The loader maps the program and its libraries, then stops before running any of it.
    trace = subprocess.run(
        [program.path], env={"LD_TRACE_LOADED_OBJECTS": "1"}, capture_output=True
    )
    if trace.returncode < 0:
        raise BuildError(f"patchelf damaged {program.path}: loading it gave {trace.returncode}")
