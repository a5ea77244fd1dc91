"""Timing commands."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from attrs import frozen

NIXGEN = str(Path(sys.executable).with_name("nixgen"))
EXAMPLE = Path(__file__).parent.parent / "examples/pytorch"

Command = Sequence[str | Path]
Figures = dict[str, float]
"""In seconds or megabytes, by name."""


@frozen
class Cost:
    seconds: float
    peak_bytes: int
    """The peak memory of the largest single process."""


def run(*commands: Command, cwd: Path | None = None, **variables: str | Path) -> Cost:
    """Runs the commands in order, and returns their total cost. Exits if one fails."""
    env = os.environ | {name: str(value) for name, value in variables.items()}
    os.sync()
    start, peak = time.monotonic(), 0
    for command in commands:
        # Measure with GNU time, since a direct child would inherit this process's peak memory.
        result = subprocess.run(
            ["time", "--format=\\n%M", *command],
            cwd=cwd,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        if result.returncode:
            sys.exit(f"{result.stdout[-6000:]}\n{command} failed")
        peak = max(peak, int(result.stdout.split()[-1]) * 1024)
    cost = Cost(time.monotonic() - start, peak)
    last = " ".join(Path(word).name for word in commands[-1])[-80:]
    print(f"{cost.seconds:7.2f} s {peak / 1e6:5.0f} MB  {last}", file=sys.stderr)
    return cost


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="nixgen-benchmark-") as name:
        # A sandboxed builder runs as another user.
        Path(name).chmod(0o755)
        yield Path(name)


def isolating_variables(folder: Path) -> dict[str, Path]:
    """Returns variables that put the store and the caches of Nix, uv and rattler in `folder`."""
    return {"NIXGEN_STORE": folder / "store", "XDG_CACHE_HOME": folder / "cache"}
