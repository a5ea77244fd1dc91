"""CPython before 3.9.7, whose headers and build settings expect an older glibc on the host."""

import re
from pathlib import Path
from typing import Any

from ..lib.step import run_step
from ..lib.trees import remove
from .python_prefix import main as install


def main(out: Path, prefix: dict[str, Any]) -> None:
    install(out, prefix)
    # glibc has dropped this header. Later Pythons dropped the include, which nothing needs.
    for header in out.glob("include/python3*/Python.h"):
        _delete_matches(header, "#include <crypt.h>")
    # distutils would link extensions against the host's libc.
    for settings in out.glob("lib/python3*/_sysconfigdata_*.py"):
        if _delete_matches(settings, "-Wl,--sysroot=?/(?=[ '])"):
            for compiled in settings.parent.glob(f"__pycache__/{settings.stem}.*"):
                remove(compiled)


def _delete_matches(file: Path, pattern: str) -> bool:
    text, count = re.subn(pattern, "", file.read_text())
    if count:
        remove(file)
        file.write_text(text)
    return count > 0


if __name__ == "__main__":
    run_step(main)
