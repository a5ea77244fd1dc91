"""Checks that the pinned NCCL exports every NCCL symbol that the wheels need."""

import re
import subprocess
from pathlib import Path

from ..lib.elf import read_elf
from ..lib.step import BuildError, clean_environment, run_step
from ..lib.trees import regular_files


def main(out: Path, nccl: str, users: dict[str, str], toolchain: str, elf_machine: str) -> None:
    def symbols(file: Path, which: str) -> set[str]:
        listing = subprocess.check_output(
            ["nm", "--dynamic", which, file], env=clean_environment([toolchain]), text=True
        )
        # A weak reference may stay unresolved.
        return set(re.findall(r" [A-Z] (p?nccl\w+)", listing))

    exported = symbols(Path(nccl, "lib/libnccl.so.2"), "--defined-only")
    for name, package in users.items():
        for file in (file for file in regular_files(Path(package)) if ".so" in file.name):
            elf = read_elf(file, elf_machine)
            links = elf is not None and "libnccl.so.2" in elf.needed
            if links and (missing := symbols(file, "--undefined-only") - exported):
                raise BuildError(
                    f"{file.name} of {name} needs {', '.join(sorted(missing))}, which the pinned"
                    " NCCL does not export. Pin a newer NCCL."
                )
    out.touch()


if __name__ == "__main__":
    run_step(main)
