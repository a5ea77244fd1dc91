"""Builds a library or a tool from source, and removes its references to the build tools."""

import re
from pathlib import Path
from typing import Any

from ..lib.step import run_step, snake_case
from ..lib.trees import join, open_folders, regular_files, remove
from .failure import reporting_failure
from .library_build import LibraryBuild
from .references import reference_remover
from .static_libraries import without_stamps

_BUILD_TOOL_SHEBANG = re.compile(rb"\A#! ?\S*/(?:e{32}-\S*|\.build)/bin/")


def main(out: Path, build: dict[str, Any], keep: list[str]) -> None:
    # Compilers record paths, and $out is the only one that is the same with and without a sandbox.
    work = out / ".build"
    with reporting_failure(build["name"]):
        LibraryBuild(**snake_case(build), prefix=str(out)).build(work)
    open_folders(out)
    remove(work)

    remove_references = reference_remover(keep)
    for file in regular_files(out):
        if file.suffix == ".la":
            file.unlink()  # libtool's records of the build's own search paths.
            continue
        content = remove_references(file.read_bytes())
        content = _BUILD_TOOL_SHEBANG.sub(b"#!/usr/bin/env -S ", content)
        file.chmod(file.stat().st_mode | 0o200)
        file.write_bytes(without_stamps(content))
    if (out / "lib64").is_dir():
        join([out / "lib64"], out / "lib", must_be_real=lambda _: False)


if __name__ == "__main__":
    run_step(main)
