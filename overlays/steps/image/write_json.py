"""Writes a value to the store, where Nix finds the paths that it mentions."""

import json
from pathlib import Path

from ..lib.step import run_step


def main(out: Path, value: object) -> None:
    out.write_text(json.dumps(value))


if __name__ == "__main__":
    run_step(main)
