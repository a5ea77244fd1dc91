"""Lists the GPU targets that a file has code for."""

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
