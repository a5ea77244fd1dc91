"""Which GPUs the device code in a file can run on."""

import re
import subprocess
from pathlib import Path

from ..lib.step import clean_environment


def targets_in(file: Path, cuda: str) -> set[str]:
    """Names such as `sm_90` for machine code and `compute_90` for PTX."""
    listing = subprocess.run(
        [f"{cuda}/bin/cuobjdump", "--list-elf", "--list-ptx", file],
        env=clean_environment([cuda]),
        capture_output=True,
        text=True,
    ).stdout
    return {
        f"{'sm' if kind == 'cubin' else 'compute'}_{number}"
        for number, kind in re.findall(r"\.sm_(\d+[af]?)\.(cubin|ptx)$", listing, re.MULTILINE)
    }


def serves(present: str, wanted: str) -> bool:
    """Whether code built for `present` runs on the GPUs that `wanted` stands for."""
    kind, number, suffix = _parts(present)
    wanted_kind, wanted_number, _ = _parts(wanted)
    if kind != wanted_kind or number > wanted_number:
        return False
    if suffix == "a":
        return number == wanted_number
    # Machine code runs on later GPUs of its own generation; PTX on all later ones.
    return kind == "compute" or number // 10 == wanted_number // 10


def _parts(target: str) -> tuple[str, int, str]:
    kind, _, name = target.partition("_")
    digits = name.rstrip("af")
    return kind, int(digits), name.removeprefix(digits)
