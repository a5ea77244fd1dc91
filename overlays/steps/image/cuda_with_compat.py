"""The image's /usr/local/cuda with a `compat` folder, where NVIDIA's hooks look for one."""

from pathlib import Path

from ..lib.step import run_step
from ..lib.trees import join


def main(out: Path, toolkit: str, compat: str) -> None:
    out.mkdir()
    (out / "compat").symlink_to(compat)
    join([toolkit], out, must_be_real=lambda _: False)


if __name__ == "__main__":
    run_step(main)
