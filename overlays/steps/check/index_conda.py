"""As index_binaries.py, for a conda package. Its libraries are in the prefix's own `lib`."""

import json
from pathlib import Path

from ..lib.step import run_step
from .index_binaries import Binary
from .index_binaries import main as index_binaries


def main(out: Path, package: str, elf_machine: str) -> None:
    index_binaries(out, package, elf_machine)
    index: list[Binary] = json.loads(out.read_bytes())
    prefix = Path(package)
    for binary in index:
        # A Python module has its path from site-packages. All else counts only if one loads it.
        if (prefix / binary["path"]).exists():
            binary["use"] = "incidental"
            # image/system_root.py looks for the libraries of `lib` by their bare names.
            binary["path"] = binary["path"].removeprefix("lib/")

    # Some links, such as libblas.so.3, lead into another package.
    by_name = {binary["names"][0]: binary for binary in index}
    for link in sorted(filter(Path.is_symlink, prefix.glob("lib/*.so*"))):
        target = by_name.get(link.resolve().name)
        needed = target["needed"] if target else []
        index.append(Binary(path=link.name, names=[link.name] * 2, needed=needed, use="incidental"))
    out.write_text(json.dumps(index))


if __name__ == "__main__":
    run_step(main)
