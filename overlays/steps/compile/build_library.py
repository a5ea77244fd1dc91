"""Builds a library or a tool from source, and cuts its ties to what built it."""

import re
from pathlib import Path
from typing import Any

from ..lib.lfs import refuse_installed_pointers
from ..lib.step import BuildError, run_step, snake_case
from ..lib.trees import join, regular_files, remove
from .library_build import LibraryBuild
from .references import forgetting_all_but
from .static_libraries import without_stamps

_SHEBANG_OF_A_BUILD_TOOL = re.compile(rb"\A#! ?\S*/(?:e{32}-\S*|\.build)/bin/")


def main(out: Path, build: dict[str, Any], keep: list[str]) -> None:
    # Compilers record paths, and $out is the only one that is the same with and without a sandbox.
    work = out / ".build"
    LibraryBuild(**snake_case(build), prefix=str(out)).build(work)
    remove(work)
    refuse_installed_pointers(build["name"], Path(build["source"]["path"]), out)
    if not any(regular_files(out)):
        raise BuildError(f"{build['name']} installed nothing. Its files belong in ${{out}}.")

    forget = forgetting_all_but(keep)
    for file in regular_files(out):
        if file.suffix == ".la":
            file.unlink()  # libtool's records of the build's own search paths.
            continue
        content = _SHEBANG_OF_A_BUILD_TOOL.sub(b"#!/usr/bin/env -S ", forget(file.read_bytes()))
        file.chmod(file.stat().st_mode | 0o200)
        file.write_bytes(without_stamps(content))
    if (out / "lib64").is_dir():
        join([out / "lib64"], out / "lib", must_be_real=lambda _: False)


if __name__ == "__main__":
    run_step(main)
