"""NVIDIA's NCCL wheel as pip and torch see it, with the pinned NCCL in place of its own."""

from pathlib import Path

from ..lib.bytecode import site_packages
from ..lib.step import run_step
from ..lib.trees import join, walk


def main(out: Path, name: str, version: str, nccl: str, interpreter: str) -> None:
    site = out / site_packages(Path(interpreter))
    join([Path(nccl, "include")], site / "nvidia/nccl/include", must_be_real=lambda _: True)
    (site / "nvidia/nccl/lib").mkdir()
    (site / "nvidia/nccl/lib/libnccl.so.2").symlink_to(f"{nccl}/lib/libnccl.so.2")

    # With the wheel's version, so that pip finds torch's requirement met and leaves this alone.
    info = site / f"{name.replace('-', '_')}-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    (info / "INSTALLER").write_text("nixgen\n")
    (info / "RECORD").touch()
    files = [path.relative_to(site) for path in walk(site) if not path.is_dir()]
    (info / "RECORD").write_text("".join(f"{file},,\n" for file in files))


if __name__ == "__main__":
    run_step(main)
