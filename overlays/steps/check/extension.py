"""Checks a compiled Python package, as a build that skips or miscompiles kernels still exits 0."""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..lib.bytecode import site_packages
from ..lib.elf import Elf, read_elf
from ..lib.step import clean_environment, run_step
from ..lib.trees import regular_files
from .binaries import missing_archs, refuse_if_any, stub_driver, unresolved_libraries


def main(
    out: Path,
    name: str,
    package: str,
    python: str,
    base: str,
    imports: list[str] | None,
    cuda: str | None,
    archs: dict[str, Any] | None,
    has_kernels: bool,
    loads: dict[str, str],
    files: list[str],
    elf_machine: str,
) -> None:
    prefix = Path(python)
    joined = (prefix / file.relative_to(package) for file in regular_files(Path(package)))
    binaries = [elf for file in joined if (elf := read_elf(file, elf_machine))]
    site = prefix / site_packages(prefix)

    own = Path(package, site_packages(prefix))
    problems = [f"no file matches {glob}" for glob in files if not any(own.glob(glob))]
    inherited = [Path(line) for line in (prefix / "share/nixgen/library-path").read_text().split()]
    problems += unresolved_libraries(binaries, prefix.parent, inherited)
    if cuda and archs:
        problems += missing_archs(binaries, cuda, archs["targets"], has_kernels)
    if not problems:
        modules = _compiled_modules(binaries, site) if imports is None else imports
        # torch's extensions expect it to be loaded.
        first = "import torch; " if (site / "torch").exists() else ""
        scripts = {f"`import {m}`": f"{first}__import__({m!r})" for m in modules}
        scripts |= {f"loading {what}": code for what, code in loads.items()}
        problems += _failed_scripts(scripts, prefix, base, cuda)
    refuse_if_any(name, problems, site)
    out.touch()


def _compiled_modules(binaries: list[Elf], site: Path) -> list[str]:
    modules = []
    for binary in binaries:
        stem = binary.path.name.partition(".")[0]
        if (
            binary.path.is_relative_to(site)
            and f"PyInit_{stem}\0".encode() in binary.path.read_bytes()
        ):
            modules.append(".".join([*binary.path.parent.relative_to(site).parts, stem]))
    return modules


def _failed_scripts(
    scripts: dict[str, str], prefix: Path, base: str, cuda: str | None
) -> Iterator[str]:
    env = clean_environment([prefix, base]) | {"USER": "nixgen"} | stub_driver(cuda)
    for what, code in scripts.items():
        result = subprocess.run(
            [prefix / "bin/python3", "-c", code],
            env=env,
            capture_output=True,
            text=True,
        )
        if result.returncode:
            print(result.stderr)
            reason = (result.stderr.strip().splitlines() or [f"status {result.returncode}"])[-1]
            yield f"{what} fails: {reason}"


if __name__ == "__main__":
    run_step(main)
