"""Checks what a build really produced, as the costly failures exit 0."""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .bytecode import site_packages
from .device_code import serves, targets_in
from .elf import Elf, read_elf
from .step import BuildError, clean_environment, run_step
from .trees import regular_files

# The container runtime or the host supplies these.
_DRIVER_LIBRARIES = ("libcuda.so.1", "libnvidia-ml.so.1")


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
) -> None:
    prefix = Path(python)
    joined = (prefix / file.relative_to(package) for file in regular_files(Path(package)))
    binaries = [elf for file in joined if (elf := read_elf(file))]
    site = prefix / site_packages(prefix)

    own = Path(package, site_packages(prefix))
    problems = [f"no file matches {glob}" for glob in files if not any(own.glob(glob))]
    problems += _unresolved_libraries(binaries, prefix)
    if cuda and archs:
        problems += _missing_archs(binaries, cuda, archs["targets"], has_kernels)
    if not problems:
        modules = _compiled_modules(binaries, site) if imports is None else imports
        # torch's extensions expect it to be loaded.
        first = "import torch; " if (site / "torch").exists() else ""
        scripts = {f"`import {m}`": f"{first}__import__({m!r})" for m in modules}
        scripts |= {f"loading {what}": code for what, code in loads.items()}
        problems += _failed_scripts(scripts, prefix, base, cuda)
    if problems:
        listed = "".join(f"\n  {problem.replace(f'{site}/', '')}" for problem in problems)
        raise BuildError(f"{name} built, but is not fit to use:{listed}")
    out.touch()


def _unresolved_libraries(binaries: list[Elf], prefix: Path) -> Iterator[str]:
    """Searches the store alone: without a sandbox, an import would find the host's libraries."""
    inherited = [Path(line) for line in (prefix / "share/nixgen/library-path").read_text().split()]
    own = {binary.soname for binary in binaries}
    for binary in binaries:
        folders = [f for f in binary.search_path() if f.is_relative_to(prefix.parent)] + inherited
        for library in binary.needed:
            found = any((folder / library).exists() for folder in folders)
            if not (found or library in own or library in _DRIVER_LIBRARIES):
                yield (
                    f"{binary.path} needs {library}, which the image lacks."
                    " Add its package to `depends`, or to `cuda.libraries`."
                )


def _missing_archs(
    binaries: list[Elf], cuda: str, wanted: list[str], has_kernels: bool
) -> Iterator[str]:
    found = {binary.path: targets_in(binary.path, cuda) for binary in binaries}
    if has_kernels and not any(found.values()):
        yield "its source has CUDA kernels, but no built file has any. See its log for the reason."
    for file, present in found.items():
        missing = [w for w in wanted if not any(serves(p, w) for p in present)]
        if present and missing:
            yield (
                f"{file} has code for {', '.join(sorted(present))} but none for"
                f" {', '.join(missing)}. Make its build follow TORCH_CUDA_ARCH_LIST or CUDAARCHS,"
                " or change `cuda.archs`."
            )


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
    env = clean_environment([prefix, base]) | {"USER": "nixgen"}
    if cuda:
        # The toolkit's stubs stand for the driver, so that the result is the same without a GPU.
        stubs = Path("driver").absolute()
        stubs.mkdir()
        for library in _DRIVER_LIBRARIES:
            (stubs / library).symlink_to(f"{cuda}/lib/stubs/{library.removesuffix('.1')}")
        env |= {"LD_LIBRARY_PATH": str(stubs), "CUDA_HOME": cuda}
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
