"""Checks the files that a compile installed, without running any of them."""

import re
from collections.abc import Iterator
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from ..lib.step import run_step
from ..lib.trees import regular_files
from .binaries import refuse_if_any
from .lfs import LONGEST_POINTER, is_lfs_pointer

# Code for GPUs and for the kernel's BPF machine comes in ELF files too.
_NOT_A_CPU = ("EM_CUDA", "EM_AMDGPU", "EM_INTELGT", "EM_BPF")
_DATA_FOLDER = re.compile(r"(^|/)(share|sysroot|(test_?)?data|tests?|testing|examples?|fixtures)/")


def main(
    out: Path, name: str, package: str, is_from_archive: bool, elf_machine: str, platform: str
) -> None:
    prefix = Path(package)
    files = {str(file.relative_to(prefix)): file for file in regular_files(prefix)}
    problems = list(_built_for_other_cpus(files, elf_machine, platform))
    if not files:
        problems.append("it installed nothing. Its files belong in ${out}.")
    # A release archive is as its authors meant it, and pip would install the same pointers.
    if not is_from_archive and (pointers := [p for p, file in files.items() if _is_pointer(file)]):
        problems.append(
            f"it installs Git LFS pointers in place of these files: {', '.join(pointers)}."
            " Take it from a release that has their content, or from a `path` after"
            " `git lfs pull`, or remove them in its table's `pre-build`."
        )
    refuse_if_any(name, problems, prefix)
    out.touch()


def _is_pointer(file: Path) -> bool:
    return file.stat().st_size < LONGEST_POINTER and is_lfs_pointer(file.read_bytes())


def _built_for_other_cpus(files: dict[str, Path], elf_machine: str, platform: str) -> Iterator[str]:
    """Allows data, and a source's prebuilt files for several CPUs if one of them fits."""
    machines = {path: machine for path, file in files.items() if (machine := _machine_of(file))}
    native = {_first_word(path) for path, machine in machines.items() if machine == elf_machine}
    for path, machine in machines.items():
        is_allowed = _DATA_FOLDER.search(path) or _first_word(path) in native
        if machine not in (elf_machine, *_NOT_A_CPU) and not is_allowed:
            yield (
                f"{path} is for another CPU ({machine}), and the image is for {platform}. Make the"
                " build compile it with $CC, or remove it in the table's `pre-build`."
            )


def _machine_of(file: Path) -> str | None:
    """None unless `file` is a program or a shared library."""
    with file.open("rb") as stream:
        try:
            elf = ELFFile(stream)
        except ELFError:
            return None
        return str(elf["e_machine"]) if elf["e_type"] in ("ET_EXEC", "ET_DYN") else None


def _first_word(path: str) -> str:
    """`libfoo` for both arm/libfoo.so and libfoo_arm.so."""
    return re.split(r"[._-]", Path(path).name.lstrip("._"))[0]


if __name__ == "__main__":
    run_step(main)
