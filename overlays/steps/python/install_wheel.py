"""Installs a fetched wheel."""

from pathlib import Path

from ..lib.step import original_name, run_step
from .wheels import install_wheel


def main(out: Path, wheel: str, interpreter: str) -> None:
    # The installer reads the project's name from the file's, which must not start with a hash.
    named = Path(original_name(wheel))
    named.symlink_to(wheel)
    install_wheel(named, out, Path(interpreter))


if __name__ == "__main__":
    run_step(main)
