"""One run of the script that builds and installs a library or a tool."""

import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from ..lib.trees import regular_files
from .compilation import Compilation

_SHEBANG = re.compile(rb"#! ?(?:/usr/bin/env +|(?:/usr)?(?:/local)?/bin/)([\w.]+)")


@dataclass(frozen=True)
class LibraryBuild(Compilation):
    script: str
    needs: list[str]
    prefix: str | None = None
    """Where to install; inside the workspace if None."""

    def own_variables(self, work: Path) -> dict[str, str]:
        prefix = self.run_path(work)[0]
        # libtool would take these from /usr/bin.
        tools = {"SED": "sed", "GREP": "grep", "EGREP": "grep -E", "FGREP": "grep -F"}
        return {"out": prefix, "PREFIX": prefix, **tools}

    def run_path(self, work: Path) -> list[str]:
        return [self.prefix or str(work / "installed"), *self.needs]

    def environment(self, work: Path) -> dict[str, str]:
        # For code generators. With the image's Python, a new version of it would recompile NCCL.
        python = work / "bin/python3"
        if not python.exists():
            python.parent.mkdir(parents=True)
            python.symlink_to(sys.executable)
        env = super().environment(work)
        return env | {"PATH": f"{env['PATH']}:{python.parent}"}

    def unpack(self, work: Path) -> Path:
        project = super().unpack(work)
        _use_locked_tools(work / "source", self.environment(work)["PATH"])
        return project

    def build(self, work: Path) -> Path:
        """Returns the prefix."""
        env = self.environment(work)
        self.run_script(self.script, self.prepare(work), env)
        return Path(env["out"])


def _use_locked_tools(tree: Path, search_path: str) -> None:
    """Rewrites shebangs, as /usr/bin is missing in a sandbox and is the host's outside one."""
    for file in regular_files(tree):
        facts = file.stat()
        if not facts.st_mode & 0o100:
            continue
        content = file.read_bytes()
        if found := _SHEBANG.match(content):
            name = found[1].decode()
            name = {"sh": "bash", "python": "python3"}.get(name, name)
            if program := shutil.which(name, path=search_path):
                content = b"#!" + os.fsencode(program) + content[found.end() :]
            if file.name == "configure":
                content = content.replace(b"/usr/bin/file", b"file")
            file.write_bytes(content)
            os.utime(file, ns=(facts.st_atime_ns, facts.st_mtime_ns))
