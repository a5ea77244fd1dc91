"""Running a command on this host, in the project's environment or in a package's build."""

from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from nixgen.workflows.build import locked_flake


def exec_in_environment(folder: Path, command: Sequence[str]) -> NoReturn:
    """Replaces this process with `command`, or with a shell if that is empty."""
    with locked_flake(folder, with_image=False) as flake:
        program = f"{flake.activation()}/bin/nixgen-run"
    flake.nix.become([program, *command], NIXGEN_PROJECT=str(flake.project.root))


def run_in_build(folder: Path, package: str, command: Sequence[str]) -> int:
    """Runs `command` or a shell in the build environment of `package`. Returns its exit status."""
    with locked_flake(folder, with_image=False) as flake:
        return flake.enter_build(package, command)
