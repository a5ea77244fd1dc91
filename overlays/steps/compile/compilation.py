"""What the compile of a Python package and that of a library have in common."""

import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..lib.machine import compile_jobs
from ..lib.step import BuildError, snake_case
from .workspace import Source, Tools, expand


@dataclass(frozen=True)
class Compilation(ABC):
    name: str
    version: str
    source: dict[str, Any]
    tools: dict[str, Any]
    env: dict[str, str]
    on_output: Callable[[str], object] = field(default=sys.stderr.write, kw_only=True)
    """Is called with each line that the build's commands print."""

    @abstractmethod
    def build(self, work: Path) -> Path:
        """Returns what was built."""

    @abstractmethod
    def own_variables(self, work: Path) -> dict[str, str]: ...

    def run_path(self, work: Path) -> list[str]:
        """A Python module needs none: it inherits the interpreter's."""
        return []

    def environment(self, work: Path) -> dict[str, str]:
        tools = Tools(**snake_case(self.tools))
        defaults = tools.environment(work, compile_jobs(), self.run_path(work))
        defaults |= {"source": str(work / "source"), **self.own_variables(work)}
        return defaults | {name: expand(value, defaults) for name, value in self.env.items()}

    def unpack(self, work: Path) -> Path:
        """Returns the folder to build. A source that is already unpacked stays as it is."""
        return Source(**snake_case(self.source)).unpack(work, self.environment(work))

    def prepare(self, work: Path) -> Path:
        """As `unpack`, with the `pre-build` script run once."""
        project, done = self.unpack(work), work / "pre-build.done"
        if self.source["preBuild"] and not done.exists():
            self.run_script(self.source["preBuild"], project, self.environment(work))
            done.touch()
        return project

    def run_script(self, script: str, folder: Path, env: dict[str, str]) -> None:
        # bash cannot expand these: ${aws-ofi-nccl} is no valid name, and flags are single-quoted.
        prefixes = {n: env[n] for n in (*self.tools["links"], "cuda", "out", "source") if n in env}
        self.run(["bash", "-eo", "pipefail", "-c", expand(script, prefixes)], str(folder), env)

    def run(self, command: Sequence[str], cwd: str, env: dict[str, str]) -> None:
        # Through a pipe, as Nix gives a builder a terminal, and tools would print colours to that.
        with subprocess.Popen(
            command,
            cwd=cwd,
            env=env | {"PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as process:
            for line in process.stdout or ():
                self.on_output(line)
        if process.returncode:
            raise BuildError(f"the build ended with status {process.returncode}")
