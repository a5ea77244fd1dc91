"""CPython, made to load the store's basic libraries at start."""

from pathlib import Path
from typing import Any

from ..lib.elf import read_elf
from ..lib.step import clean_environment, run, run_step
from .conda_prefix import Prefix

# A wheel with a DT_RUNPATH ignores the program's search path, and would get the host's copies.
_ASSUMED_BY_WHEELS = (
    "libanl.so.1",
    "libdl.so.2",
    "libgcc_s.so.1",
    "libm.so.6",
    "libmvec.so.1",
    "libpthread.so.0",
    "libresolv.so.2",
    "librt.so.1",
    "libstdc++.so.6",
    "libutil.so.1",
    "libz.so.1",
)


def main(out: Path, prefix: dict[str, Any]) -> None:
    packages = Prefix.from_nix(prefix)
    packages.install(out)
    python = read_elf((out / "bin/python3").resolve(), packages.elf_machine)
    assert python is not None
    missing = [name for name in _ASSUMED_BY_WHEELS if name not in python.needed]
    run("patchelf", *(word for name in missing for word in ("--add-needed", name)), python.path)
    run(python.path, "-c", "import ctypes, ssl, zlib", env=clean_environment())


if __name__ == "__main__":
    run_step(main)
