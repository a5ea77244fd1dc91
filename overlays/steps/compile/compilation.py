"""What compiling a Python package and a library share: source, variables, and failure."""

import re
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..lib.step import BuildError, snake_case
from .workspace import Source, Tools, expand, jobs_that_fit

# Best first: a compiler's own words, then those of what ran it.
_ERRORS = (
    re.compile(r"\S[:)] (fatal |catastrophic )?error( #\S+)?:|^(nvcc|ptxas|nvlink) (fatal|error)"),
    re.compile(r"undefined reference to|cannot find -l|Killed|^CMake Error"),
    re.compile(r"^(\w*Error|error): |command not found$"),
    re.compile(r"^make.*: \*\*\*"),
)


@dataclass(frozen=True)
class Compilation(ABC):
    name: str
    version: str
    source: dict[str, Any]
    tools: dict[str, Any]
    env: dict[str, str]
    gib_per_job: float

    @abstractmethod
    def build(self, work: Path) -> Path:
        """Returns what was built."""

    @abstractmethod
    def own_variables(self, work: Path) -> dict[str, str]: ...

    def run_path(self, work: Path) -> list[str]:
        """A Python module needs none: it inherits the interpreter's."""
        return []

    def environment(self, work: Path) -> dict[str, str]:
        jobs = jobs_that_fit(self.gib_per_job)
        defaults = Tools(**self.tools).environment(work, jobs, self.run_path(work))
        defaults |= {"source": str(work / "source"), **self.own_variables(work)}
        return defaults | {name: expand(value, defaults) for name, value in self.env.items()}

    def unpack(self, work: Path) -> Path:
        """Returns the folder that is built. One that is there already stays as it is."""
        return Source(**snake_case(self.source)).unpack(work, self.environment(work))

    def prepare(self, work: Path) -> Path:
        """As `unpack`, with the `pre-build` script run once."""
        project, done = self.unpack(work), work / "pre-build.done"
        if self.source["preBuild"] and not done.exists():
            self.run_script(self.source["preBuild"], project, self.environment(work))
            done.touch()
        return project

    def run_script(self, script: str, folder: Path, env: dict[str, str]) -> None:
        # Here, as bash has no name like aws-ofi-nccl, and a quoted flag is not its to expand.
        prefixes = {n: env[n] for n in (*self.tools["links"], "cuda", "out", "source") if n in env}
        self.run(["bash", "-eo", "pipefail", "-c", expand(script, prefixes)], str(folder), env)

    def run(self, command: Sequence[str], cwd: str, env: dict[str, str]) -> None:
        """Nix shows only the last lines of a log, and the cause is usually far above them."""
        first: dict[int, str] = {}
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
                sys.stderr.write(line)
                for rank, pattern in enumerate(_ERRORS):
                    if pattern.search(line[:1000]):
                        first.setdefault(rank, line.strip().replace(f"{cwd}/", "")[:400])
        if process.returncode:
            cause = f" Its first error:\n  {first[min(first)]}" if first else ""
            raise BuildError(
                f"{self.name} did not build.{cause}\n"
                f"The whole log: nixgen log {self.name}\n"
                f"Its source tree and tools: nixgen shell --build {self.name}"
            )
