"""CPython before 3.9.7, which expects the glibc of its day, installed on the host."""

import re
from pathlib import Path
from typing import Any

from ..lib.step import run_step
from ..lib.trees import remove
from .python_prefix import main as install


def main(out: Path, prefix: dict[str, Any]) -> None:
    install(out, prefix)
    # glibc has dropped this header. As upstream did: nothing in Python.h needs it.
    for header in out.glob("include/python3*/Python.h"):
        _cut(header, "#include <crypt.h>")
    # distutils would link extensions against the host's libc.
    for settings in out.glob("lib/python3*/_sysconfigdata_*.py"):
        if _cut(settings, "-Wl,--sysroot=?/(?=[ '])"):
            for compiled in settings.parent.glob(f"__pycache__/{settings.stem}.*"):
                remove(compiled)


def _cut(file: Path, pattern: str) -> bool:
    text, count = re.subn(pattern, "", file.read_text())
    if count:
        remove(file)
        file.write_text(text)
    return count > 0


if __name__ == "__main__":
    run_step(main)
