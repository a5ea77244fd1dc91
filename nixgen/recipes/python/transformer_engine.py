"""All of TransformerEngine, from its repository: the core, through CMake, and the binding."""

import re
from collections.abc import Iterator, Sequence
from typing import ClassVar

from attrs import evolve
from packaging.requirements import Requirement

from nixgen.recipes.base import Build, Recipe, Subject, UnfitError, for_archs
from nixgen.recipes.python.transformer_engine_torch import (
    refuse_unfit_torch,
    refuse_wheels_alone,
    refuse_without_curand,
)
from nixgen.stack import Conflict
from nixgen.stack.archs import Arch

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
        refuse_unfit_torch(subject, "transformer_engine/pytorch/csrc", "transformer_engine/common")
        loader = subject.read("transformer_engine/common/__init__.py")
        if '"curand"' in loader:
            refuse_without_curand(subject)
        if '"cudart", strict=True' in loader:
            refuse_wheels_alone(subject)
        return evolve(
            build,
            env={
                **_SWITCHES,
                "NVTE_CUDA_ARCHS": ";".join(dict.fromkeys(_arch_numbers(subject))),
                "NVTE_BUILD_THREADS_PER_JOB": "1",
                "CUDNN_PATH": "${python}/share/nixgen",
            },
            links=_for_userbuffers(subject),
            build_packages=subject.nvml_headers if subject.read(_USES_NVML) else (),
            gib_per_job=5,
            imports=("transformer_engine.pytorch",),
            files=("**/libtransformer_engine.so",),
        )


def _arch_numbers(subject: Subject) -> Iterator[str]:
    """Some of its kernels for Blackwell compile only for the `a` or `f` form of an arch."""
    cmake = subject.read("transformer_engine/common/CMakeLists.txt")
    found = re.findall(r'list\(FIND CMAKE_CUDA_ARCHITECTURES "(\d+)"', cmake)
    # CMake takes these out of its list, and adds those forms for their whole families.
    heads = sorted(arch for number in found if (arch := Arch.parse(number)))

    def head_of(arch: Arch) -> Arch:
        family = (head for head in heads if head.major == arch.major and head.minor <= arch.minor)
        return max(family, default=arch)

    archs = [head_of(Arch(a.major, a.minor)) for a in subject.archs if a.major >= 7]
    if heads and {*archs} <= {*heads} and "CUDA_ARCHITECTURES OFF" not in cmake:
        # CMake refuses an empty list. nixgen's nvcc drops this arch again.
        yield "90"
    for arch in archs:
        yield arch.number
        # Release 2.8 has no such code, and names the forms in its default list.
        if f";{arch.number}a" in subject.read("build_tools/utils.py"):
            yield f"{arch.number}a"


def _for_userbuffers(subject: Subject) -> tuple[str, ...]:
    """The libraries that they link to. Later releases do without GDRCopy."""
    lists = subject.folder.glob("transformer_engine/**/CMakeLists.txt")
    if subject.env.get("NVTE_WITH_USERBUFFERS", "0") == "0" or not any(
        b"gdrapi" in file.read_bytes() for file in lists
    ):
        return ()
    if "gdrcopy" not in subject.libraries:
        raise UnfitError(
            Conflict(
                f"with NVTE_WITH_USERBUFFERS, {subject} needs GDRCopy, and there is none",
                'Add [gdrcopy] with a version, such as "2.4.4", or remove the variable.',
            ),
            "env",
        )
    return ("gdrcopy",)
