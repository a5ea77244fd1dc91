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
    binaries = binaries_of(Path(package), prefix, elf_machine)
    site = prefix / site_packages(prefix)

    own = Path(package, site_packages(prefix))
    problems = [f"no file matches {glob}" for glob in files if not any(own.glob(glob))]
    problems += unresolved_libraries(binaries, prefix.parent, library_path(prefix))
    if cuda and archs:
        problems += missing_archs(binaries, cuda, archs["targets"], has_kernels)
    if not problems:
        problems += failed_imports(imports, loads, binaries, prefix, base, stub_driver(cuda))
    refuse_if_any(name, problems, site)
    out.touch()


def binaries_of(package: Path, prefix: Path, elf_machine: str) -> list[Elf]:
    """At their places in `prefix`, where `$ORIGIN` leads to other packages."""
    joined = (prefix / file.relative_to(package) for file in regular_files(package))
    return [elf for file in joined if (elf := read_elf(file, elf_machine))]


def library_path(prefix: Path) -> list[Path]:
    return [Path(line) for line in (prefix / "share/nixgen/library-path").read_text().split()]


def failed_imports(
    imports: list[str] | None,
    loads: dict[str, str],
    binaries: list[Elf],
    prefix: Path,
    base: str,
    driver: dict[str, str],
) -> Iterator[str]:
    """`driver` has the variables that put a stub in the driver's place."""
    site = prefix / site_packages(prefix)
    modules = _compiled_modules(binaries, site) if imports is None else imports
    # torch's extensions expect it to be loaded.
    first = "import torch; " if (site / "torch").exists() else ""
    scripts = {f"`import {m}`": f"{first}__import__({m!r})" for m in modules}
    scripts |= {f"loading {what}": code for what, code in loads.items()}
    return _failed_scripts(scripts, prefix, base, driver)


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
    scripts: dict[str, str], prefix: Path, base: str, driver: dict[str, str]
) -> Iterator[str]:
    env = clean_environment([prefix, base]) | {"USER": "nixgen"} | driver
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
