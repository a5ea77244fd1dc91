"""Running a step's module later, from a user's shell."""

import os
import shlex
import sys
from pathlib import Path

_INHERITED = ("LOCPATH", "GCONV_PATH", "LC_ALL", "TZ", "PYTHONHASHSEED", "PYTHONPATH")


def command_for(module: str, base: str, *arguments: str | Path) -> str:
    """A shell command that runs `module` with this step's Python and its settings."""
    variables = [f"{name}={os.environ[name]}" for name in _INHERITED]
    python = [sys.executable, "-BPs", "-m", module]
    return shlex.join([f"{base}/bin/env", *variables, *python, *map(str, arguments)])
