"""Chooses NVIDIA's forward-compatibility libraries, and reads which drivers they work with."""

import json
import re
from collections.abc import Iterable

from nixgen.errors import refusal
from nixgen.lock.model import CondaPackage, CudaCompat, Packages, Prefix
from nixgen.lock.roles import Role
from nixgen.net.download import download
from nixgen.resolve.conda.archives import read_files
from nixgen.resolve.conda.solver import Conda, Specs, name_of
from nixgen.stack.cuda import Release

# The text of libcuda's section `.note.cuda.fwd_compatibility`, which NVIDIA's hook reads too.
_NOTE = re.compile(rb'\{"format":\d+,"CUDA version":[^{}]*\}')


def oldest_compat(specs: Specs, conda: Conda) -> Specs:
    """Narrows the spec to the oldest release that serves, as each later one drops some drivers."""
    conda.check_each(specs)
    return {
        f"{name_of(spec)}={Release.parse(conda.versions_matching(spec)[0])}": keys
        for spec, keys in specs.items()
    }


def read_compat(
    prefixes: Iterable[Prefix], previous: Packages | None, *, offline: bool
) -> CudaCompat | None:
    package = _package_with_libraries(prefixes)
    if package is None:
        return None
    if previous and package == _package_with_libraries(previous.prefixes):
        return previous.cuda_compat
    archive = download(package.url, package.sha256, offline=offline)
    note = _NOTE.search(b"".join(read_files(archive, "cuda-compat/libcuda.so.*.*").values()))
    if note is None:
        cause = f"{package.stem} does not state which drivers it works with"
        raise refusal(("cuda", "compat"), cause, "Use a later CUDA, or remove this key.")
    stated, own_branch = json.loads(note[0]), int(package.version.partition(".")[0])
    older = tuple(branch for branch in stated["driver"] if branch < own_branch)
    return CudaCompat(cuda=stated["CUDA version"], drivers=older)


def _package_with_libraries(prefixes: Iterable[Prefix]) -> CondaPackage | None:
    packages = (
        p for prefix in prefixes if prefix.role is Role.CUDA_COMPAT for p in prefix.packages
    )
    return next((package for package in packages if package.name == "cuda-compat-impl"), None)
