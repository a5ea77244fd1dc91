"""TransformerEngine as NVIDIA publishes it. Only this binding is compiled; the core is a wheel."""

import re
from collections.abc import Iterator, Sequence

from attrs import evolve
from packaging.version import Version

from nixgen.recipes.base import Build, Recipe, Subject, UnfitError, for_archs
from nixgen.recipes.torch_limits import NCCL_GROUP_HEADER, is_torch_before, refuse_dropped
from nixgen.stack import Conflict

_WHOLE = "transformer-engine"
# These change the core too, and NVIDIA's is built without them.
_CORE_SWITCHES = (
    "NVTE_ENABLE_NVSHMEM",
    "NVTE_UB_WITH_MPI",
    "NVTE_WITH_CUBLASMP",
    "NVTE_WITH_USERBUFFERS",
)
# The generations of GPUs that the wheels of the core have code for, by its major version.
_GENERATIONS = {1: (7, 8, 9), 2: (7, 8, 9, 10, 12)}
# Their cores for CUDA 13 do not load without that part of cuBLAS. 2.17 to 2.20 bind it lazily.
_NEED_GROUPED_GEMM = ((2, 13), (2, 14), (2, 15), (2, 16), (2, 21))
# What its Python code imports without requiring it, with the first and last release that does.
_UNDECLARED = {"numpy": ((1, 0), (2, 5)), "einops": ((2, 2), (2, 5))}
# After the forced build, such a setup.py still looks for a wheel on GitHub, and then builds again.
_GOES_ON = re.compile(r"if FORCE_BUILD:\n +super\(\)\.run\(\)\n\n")
_STOP_AFTER_BUILD = "sed -i '/if FORCE_BUILD:/{n;s/super/return super/}' setup.py\n"
# Release 1.11 asks for the GPU's architecture as it is imported.
_IMPORT_WITHOUT_GPU = """\
import torch, types
torch.cuda.current_device = lambda: 0
torch.cuda.get_device_properties = lambda _: types.SimpleNamespace(major=8, minor=0)
import transformer_engine.pytorch
"""


class TransformerEngineTorch(Recipe):
    name = "transformer-engine-torch"
    part_of = _WHOLE
    needs_toolkit = True

    def hidden_requires(self, version: str) -> tuple[str, ...]:
        # It has the Python code, and refuses to import beside another version.
        whole = f"{_WHOLE}=={version}"
        release = Version(version).release[:2]
        return (whole, *(name for name, (a, b) in _UNDECLARED.items() if a <= release <= b))

    def build_requires(self, declared: Sequence[str], features: Sequence[str]) -> list[str]:
        return [*declared, "torch", "packaging", "wheel"]

    def plan(self, subject: Subject) -> Build:
        if conflict := next(_core_conflicts(subject), None):
            raise UnfitError(conflict)
        refuse_unfit_torch(subject, "csrc", "common_headers/common")
        release = Version(subject.version).release[:2]
        if release >= (2, 9):
            refuse_without_curand(subject)
        if release >= (2, 11):
            refuse_wheels_alone(subject)
        generations = _GENERATIONS[min(Version(subject.version).major, 2) or 1]
        build = for_archs(
            super().plan(subject),
            subject,
            lambda arch: arch.major in generations,
            f"the generations {', '.join(map(str, generations))}",
        )
        env = build.env | {"NVTE_NO_LOCAL_VERSION": "1"}
        # Up to 2.3, the binding has kernels of its own.
        if has_kernels := any(subject.folder.glob("csrc/**/*.cu")):
            numbers = (f"{a.major}{a.minor}" for a in subject.archs if a.major in generations)
            env["NVTE_CUDA_ARCHS"] = ";".join(dict.fromkeys(numbers))
        # Its expert parallelism takes headers that came with torch 2.11.
        expert = subject.read("csrc/extensions/ep.cpp")
        if expert and "__has_include" not in expert and is_torch_before(subject, "2.11"):
            env["NVTE_WITH_NCCL_EP"] = "0"
        needs_gpu = release == (1, 11)
        return evolve(
            build,
            env=env,
            pre_build=_STOP_AFTER_BUILD * bool(_GOES_ON.search(subject.read("setup.py"))),
            kernels=has_kernels,
            imports=() if needs_gpu else ("transformer_engine.pytorch",),
            loads={"transformer_engine.pytorch": _IMPORT_WITHOUT_GPU} if needs_gpu else {},
        )


def refuse_unfit_torch(subject: Subject, binding: str, core: str) -> None:
    """`binding` and `core` are the folders with the sources of the one and headers of the other."""
    refuse_dropped(subject, NCCL_GROUP_HEADER, f"{binding}/**/*.cpp")
    found = re.search(r"kMinCudnnVersion = (\d+)", subject.read(f"{core}/cudnn_min_version.h"))
    least = found and Version(f"{int(found[1]) // 10000}.{int(found[1]) // 100 % 100}")
    for name, version in subject.python_packages.items():
        if least and re.fullmatch(r"nvidia-cudnn-cu\d+", name) and Version(version) < least:
            raise UnfitError(
                Conflict(
                    f"{subject} needs cuDNN {least}, but the image has {name} {version}",
                    "Require a newer torch for its cuDNN, or choose an older version.",
                )
            )


def refuse_without_curand(subject: Subject) -> None:
    """It opens cuRAND as it is imported, and the newest torch no longer brings that."""
    has_wheel = any(name.startswith("nvidia-curand") for name in subject.python_packages)
    has_wheels_of_cuda = any(name.startswith("nvidia-cublas") for name in subject.python_packages)
    if has_wheels_of_cuda and not has_wheel and "curand" not in subject.toolkit_libraries:
        cause = f"{subject} needs cuRAND, which is not among torch's wheels"
        raise UnfitError(Conflict(cause, 'Add libraries = ["curand"] under [cuda].'))


def refuse_wheels_alone(subject: Subject) -> None:
    """With neither library in the toolkit, it seeks cudart where only CUDA 13's wheel has it."""
    is_cuda_12 = subject.torch and subject.torch.cuda and subject.torch.cuda.major == 12
    if is_cuda_12 and not {"nvrtc", "curand"} & {*subject.toolkit_libraries}:
        cause = f"{subject} does not find CUDA 12's libraries in torch's wheels"
        raise UnfitError(Conflict(cause, 'Add libraries = ["nvrtc"] under [cuda].'))


def _core_conflicts(subject: Subject) -> Iterator[Conflict]:
    """What would keep NVIDIA's core from loading, which shows only once the binding is built."""
    version, packages = Version(subject.version), subject.python_packages
    tag = "v" + ".".join(map(str, version.release)).removesuffix(".0")
    compile_all = f'compile all of it, with only rev = "{tag}" as the source of {_WHOLE}'
    for switch in _CORE_SWITCHES:
        if subject.env.get(switch, "0") != "0":
            cause = f"NVIDIA's wheel of TransformerEngine's core was built without {switch}"
            yield Conflict(cause, f"Remove the variable, or {compile_all}.")
    if subject.toolkit is None:
        cause = f"{subject} is built against CUDA's headers, and has no toolkit"
        yield Conflict(cause, "Add [cuda], and do not set cuda = false.")
    if subject.torch is None:
        return
    if subject.torch.cuda is None:
        cause = f"{subject} needs CUDA, which torch {subject.torch.version} lacks"
        yield Conflict(cause, "Require a torch that was built with CUDA.")
        return

    major = subject.torch.cuda.major
    core = f"{_WHOLE}-cu{major}"
    cores = [name for name in packages if re.fullmatch(rf"{_WHOLE}-cu\d+", name)]
    if major < 12 or (major > 12 and version < Version("2.9")):
        cause = f"NVIDIA has no wheel of TransformerEngine {version} for torch's CUDA {major}"
        way_out = "Use a torch for CUDA 12, or one for CUDA 13 with version 2.9.0 or later."
        yield Conflict(cause, f"{way_out} Or {compile_all}.")
    if cores != [core]:
        cause = f"torch {subject.torch.version} needs {core}, but the image would have"
        way_out = f'Require "{core}=={version}", and list any other core in python.exclude.'
        yield Conflict(f"{cause} {' and '.join(cores) or 'no core'}", way_out)
    if (core, subject.version) == (f"{_WHOLE}-cu12", "2.6.0"):
        yield Conflict(f"{core} 2.6.0 is linked to CUDA 13", "Choose 2.6.0.post1.")
    cublas = packages.get("nvidia-cublas")
    if version.release[:2] in _NEED_GROUPED_GEMM and cublas and Version(cublas) < Version("13.2"):
        yield Conflict(
            f"{core} {version} needs cuBLAS 13.2, but the image has nvidia-cublas {cublas}",
            "Choose version 2.20.2, or require torch 2.15, which brings a newer cuBLAS.",
        )
