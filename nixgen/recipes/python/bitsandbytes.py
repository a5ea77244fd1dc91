"""bitsandbytes. Its library is built before the wheel: by CMake, or by make up to 0.42."""

import shlex
from collections.abc import Sequence
from typing import ClassVar

from attrs import evolve

from nixgen.recipes.base import Build, Recipe, Subject, for_archs, require_torchs_cuda
from nixgen.stack import archs

_SKIP_CMAKE = {"BNB_SKIP_CMAKE": "1"}


class BitsAndBytes(Recipe):
    name = "bitsandbytes"
    upstream = "https://github.com/bitsandbytes-foundation/bitsandbytes"
    probe_env: ClassVar = _SKIP_CMAKE

    def tag_of(self, version: str) -> str:
        return version

    def build_requires(self, declared: Sequence[str], features: Sequence[str]) -> list[str]:
        # For the cuBLAS and cuSPARSE in torch's wheels.
        return [*declared, "torch"]

    def plan(self, subject: Subject) -> Build:
        # At run time it looks for the library that is named for torch's CUDA.
        require_torchs_cuda(subject)
        release = str(subject.toolkit).replace(".", "")
        build = evolve(
            super().plan(subject),
            env=_SKIP_CMAKE,
            imports=(),  # Older releases raise on import without a GPU.
            files=(f"bitsandbytes/libbitsandbytes_cuda{release}.so",),
        )
        if subject.read("CMakeLists.txt"):
            capabilities = ";".join(dict.fromkeys(f"{a.major}{a.minor}" for a in subject.archs))
            options = ["-GNinja", "-DCOMPUTE_BACKEND=cuda", f"-DCOMPUTE_CAPABILITY={capabilities}"]
            folder = '"$TMPDIR/cmake"'
            script = f"cmake -B {folder} {shlex.join(options)}\ncmake --build {folder}\n"
            return evolve(build, pre_build=script, build_packages=("cmake",))

        build = for_archs(
            build, subject, lambda a: (a.major, a.minor) >= (7, 5), "archs 7.5 and later"
        )
        variables = [
            f"CUDA_VERSION={release}",
            "GPP=g++",
            # The target takes its archs from this variable, not from COMPUTE_CAPABILITY.
            f"CC_cublasLt111={' '.join(archs.nvcc_flags(archs.merged(build.archs or ())))}",
        ]
        script = f'make cuda11x {shlex.join(variables)} CONDA_PREFIX="$python/share/nixgen"\n'
        return evolve(build, pre_build=script)
