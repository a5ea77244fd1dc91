"""One `bin/` with the programs of several prefixes."""

import os
from pathlib import Path

from ..lib.step import run_step
from ..lib.trees import write_program


def main(out: Path, prefixes: list[str], shell: str) -> None:
    (out / "bin").mkdir(parents=True)
    for prefix in map(Path, prefixes):
        for program in sorted([*prefix.glob("bin/[!.]*"), *prefix.glob("sbin/[!.]*")]):
            place = out / "bin" / program.name
            if os.path.lexists(place) or not (program.is_file() and program.stat().st_mode & 0o100):
                continue
            if program.name == "nvcc":
                # nvcc looks for the rest of the toolkit beside the name that it was started by.
                write_program(place, f'#!{shell}\nexec {program} "$@"\n'.encode())
            else:
                place.symlink_to(program)


if __name__ == "__main__":
    run_step(main)
