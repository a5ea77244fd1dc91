"""TransformerEngine for torch: the core library, through CMake, and its binding."""

from collections.abc import Sequence
from typing import ClassVar

from attrs import evolve
from packaging.requirements import Requirement

from nixgen.recipes.base import Build, Recipe, Subject, for_archs

_USES_NVML = "transformer_engine/common/util/cuda_nvml.cpp"
_SWITCHES = {
    "NVTE_FRAMEWORK": "pytorch",
    "NVTE_NO_LOCAL_VERSION": "1",
    "NVTE_SKIP_SUBMODULE_CHECKS_DURING_BUILD": "1",
    # Else setup.py compiles part of NCCL as soon as it starts. The variable has had two names.
    "NVTE_BUILD_WITH_NCCL_EP": "0",
    "NVTE_WITH_NCCL_EP": "0",
}


class TransformerEngine(Recipe):
    name = "transformer-engine"
    needs_toolkit = True
    upstream = "https://github.com/NVIDIA/TransformerEngine"
    probe_env: ClassVar = _SWITCHES

    def tag_of(self, version: str) -> str:
        return f"v{version.removesuffix('.0') if version.count('.') == 2 else version}"

    def build_requires(self, declared: Sequence[str], features: Sequence[str]) -> list[str]:
        # It declares every framework's, and older releases fetch the tools in mid-build.
        kept = [text for text in declared if Requirement(text).name not in ("jax", "flax")]
        return [*kept, "torch", "cmake>=3.21", "packaging", "pybind11[global]", "wheel"]

    def plan(self, subject: Subject) -> Build:
        # Before it had a variable for them, its archs were fixed.
        selectable = "NVTE_CUDA_ARCHS" in subject.read("build_tools/utils.py")
        build = for_archs(
            super().plan(subject),
            subject,
            lambda arch: arch.major >= 7 and (selectable or arch.major <= 9),
            "archs 7.0 and later" if selectable else "archs 7.0 to 9.0",
        )
        # It chooses the `a` and `f` variants itself.
        numbers = dict.fromkeys(f"{a.major}{a.minor}" for a in subject.archs if a.major >= 7)
        return evolve(
            build,
            env={
                **_SWITCHES,
                "NVTE_CUDA_ARCHS": ";".join(numbers),
                "NVTE_BUILD_THREADS_PER_JOB": "1",
                "CUDNN_PATH": "${python}/share/nixgen",
            },
            build_packages=subject.nvml_headers if subject.read(_USES_NVML) else (),
            gib_per_job=5,
            imports=("transformer_engine.pytorch",),
            files=("**/libtransformer_engine.so",),
        )
