"""Installs conda-forge's build of a Python package as the wheel that it was made from."""

import csv
import io
import os
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from rattler.package_streaming import extract

from ..lib.bytecode import site_packages
from ..lib.step import original_name, run_step
from ..lib.trees import walk
from .wheels import install_wheel

# pip wrote these when conda-forge installed the wheel.
_NOT_OF_THE_WHEEL = ("INSTALLER", "RECORD", "REQUESTED", "direct_url.json")


def main(out: Path, archive: str, interpreter: str) -> None:
    scratch = Path(os.environ["TMPDIR"])
    named, tree = scratch / original_name(archive), scratch / "unpacked"
    named.symlink_to(archive)
    extract(named, tree)

    site = tree / site_packages(Path(interpreter))
    (info,) = site.glob("*.dist-info")
    for name in _NOT_OF_THE_WHEEL:
        (info / name).unlink(missing_ok=True)
    wheel = scratch / f"{info.stem}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w", strict_timestamps=False) as packed:
        for file in sorted(walk(site)):
            if file.is_file() and file.parent.name != "__pycache__":
                packed.write(file, file.relative_to(site))
        for name, script in _scripts(tree):
            packed.writestr(f"{info.stem}.data/scripts/{name}", script)
        record = io.StringIO()
        listed = [*packed.namelist(), f"{info.name}/RECORD"]
        csv.writer(record).writerows((name, "", "") for name in listed)
        packed.writestr(listed[-1], record.getvalue())
    install_wheel(wheel, out, Path(interpreter))


def _scripts(tree: Path) -> Iterator[tuple[str, bytes]]:
    """They name the Python of conda-forge's build machine."""
    for file in sorted(tree.glob("bin/*")):
        yield file.name, re.sub(rb"\A#!\S*/bin/python[\d.]*", b"#!python", file.read_bytes())


if __name__ == "__main__":
    run_step(main)
