"""What every build step shares: its arguments, its output and how it fails."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .proot import hide_untranslated_calls, may_be_under_proot


class BuildError(Exception):
    """A failure that is reported with its message alone, without a traceback."""


def run_step(main: Callable[..., None]) -> None:
    """Calls `main` with the output path and the arguments from Nix, renamed to snake case."""
    arguments = json.loads(Path(os.environ["argumentsPath"]).read_bytes())  # noqa: SIM112
    os.umask(0o022)
    if may_be_under_proot():
        hide_untranslated_calls()
    try:
        main(Path(os.environ["out"]), **snake_case(arguments))  # noqa: SIM112
    except BuildError as error:
        sys.exit(f"error: {error}")


def snake_case(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in arguments.items()}


def run(
    *command: str | Path, env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> None:
    status = subprocess.run(command, env=env, cwd=cwd, stdin=subprocess.DEVNULL).returncode
    if status:
        raise BuildError(f"`{' '.join(map(str, command))}` ended with status {status}")


def clean_environment(prefixes: Sequence[str | Path] = ()) -> dict[str, str]:
    """Variables for a program that a step runs, without the step's own Python settings."""
    kept = ("LOCPATH", "GCONV_PATH", "LC_ALL", "TZ", "PYTHONHASHSEED", "TMPDIR")
    return {name: os.environ[name] for name in kept} | {
        "PATH": ":".join(f"{prefix}/bin" for prefix in prefixes),
        "HOME": os.environ["TMPDIR"],
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONNOUSERSITE": "1",
    }


def original_name(store_path: str | Path) -> str:
    """A store path's name without its hash."""
    return Path(store_path).name.split("-", 1)[1]


def exported_closure() -> set[str]:
    """The store paths that `lib.closuresOf` asked Nix to list."""
    graphs = Path(os.environ["NIX_BUILD_TOP"]).glob("closure-*")
    return {line for graph in graphs for line in graph.read_text().split() if line[0] == "/"}
