"""Asks the host's own programs, any of which may be missing or may hang."""

import os
import subprocess

_SECONDS = 30
# These would filter Slurm's answers, or choose another cluster.
_UNWANTED = ("SQUEUE_", "SCONTROL_", "SLURM_CLUSTERS")


def ask(*command: str) -> subprocess.CompletedProcess[str]:
    """Returns status 127 and no output for a program that cannot start or does not answer."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(_UNWANTED)}
    try:
        return subprocess.run(
            command,
            env=env | {"LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return subprocess.CompletedProcess(command, 127, "", "")
