"""Has `sysconfig` name the joined prefix, where conda's torch looks for its headers by it."""

import json
from pathlib import Path

from ..lib.bytecode import compile_bytecode, site_packages
from ..lib.step import original_name, run_step
from .conda_contents import FOLDER, Contents
from .place import IMAGE_PREFIX

_OVERRIDE = """
import sys
build_time_vars["prefix"] = sys.base_prefix
build_time_vars["exec_prefix"] = sys.base_exec_prefix
"""


def main(out: Path, interpreter: str) -> None:
    library, files = site_packages(Path(interpreter)).parent, []
    for module in sorted(Path(interpreter, library).glob("_sysconfigdata_*.py")):
        # A package is found before the module of its name, and has its own folder for bytecode.
        files.append(library / module.stem / "__init__.py")
        (out / files[-1]).parent.mkdir(parents=True)
        (out / files[-1]).write_bytes(module.read_bytes() + _OVERRIDE.encode())
    compile_bytecode(Path(interpreter, "bin/python3"), out / library, IMAGE_PREFIX / library)
    contents = Contents(store_name=original_name(out), files=[*map(str, files)], naming_prefix=[])
    (out / FOLDER).mkdir(parents=True)
    (out / FOLDER / "nixgen-sysconfig.json").write_text(json.dumps(contents))


if __name__ == "__main__":
    run_step(main)
