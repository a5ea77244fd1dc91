"""A program that opens a shell in a package's build environment, with its source unpacked."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..compile.library_build import LibraryBuild
from ..compile.python_build import PythonBuild
from ..lib.step import BuildError, run_step, snake_case
from ..lib.trees import write_program
from .diagnosis import explaining_failure
from .outside_nix import command_for


def main(out: Path, build: dict[str, Any]) -> None:
    """Writes the two programs that call `enter`."""
    description = out / "build.json"
    base = build["tools"]["base"]
    command = command_for("steps.host.build_shell", base, description)
    for program, action in (("nixgen-shell", '"$@"'), ("nixgen-build", '"$NIXGEN_WORK" --build')):
        script = f"#!{base}/bin/bash\nexec {command} {action}\n"
        write_program(out / "bin" / program, script.encode())
    description.write_text(json.dumps(build))


def enter(description: Path, folder: Path, command: list[str]) -> None:
    """Keeps what an earlier visit left in `folder`, unless the build has changed since."""
    fields = snake_case(json.loads(description.read_bytes()))
    build = LibraryBuild(**fields) if "script" in fields else PythonBuild(**fields)
    work = folder if command == ["--build"] else folder / description.parent.name
    os.environ.setdefault("TMPDIR", "/tmp")
    if command == ["--build"]:
        with explaining_failure(build.name) as on_output:
            print(replace(build, on_output=on_output).build(work))
        return

    os.chdir(build.unpack(work))
    env = build.environment(work)
    env |= {"PATH": f"{description.parent}/bin:{env['PATH']}", "NIXGEN_WORK": str(work)}
    env |= {name: os.environ[name] for name in ("TERM", "NIX_BUILD_CORES") if name in os.environ}
    if not command:
        print(f"The source of {build.name} is in {Path.cwd()}.", file=sys.stderr)
        print("`nixgen-build` builds it there, as Nix would.", file=sys.stderr, flush=True)
    command = command or ["bash", "--norc"]
    os.execvpe(command[0], command, env | {"PS1": f"({build.name}) \\W\\$ "})


if __name__ == "__main__":
    if len(sys.argv) == 1:
        run_step(main)
    else:
        try:
            enter(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
        except (BuildError, OSError) as error:
            sys.exit(f"error: {error}")
