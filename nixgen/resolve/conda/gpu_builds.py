"""Chooses between conda-forge's CPU and CUDA builds for `python.conda`, and checks the result."""

import re
from collections.abc import Iterable, Iterator, Mapping

from nixgen.errors import Problem
from nixgen.lock.model import CondaPackage, PythonPackage
from nixgen.manifest.model import Manifest
from nixgen.resolve.conda.listed import listed_for
from nixgen.stack import cuda
from nixgen.stack import nccl as nccl_rules
from nixgen.stack.cuda import Release
from nixgen.stack.torch import Torch

# With these the solver would take a newer CPU build over an older one for CUDA. Each has the
# specs that ask for its CPU build.
_FRAMEWORKS = {
    "pytorch": "cpuonly|.*torch.*cpu",
    "jaxlib": "jax.*cpu",
    "tensorflow": "tensorflow.*cpu",
}
_ASKS_FOR_CUDA = re.compile(r"cuda|cudnn|cupy|nccl|[-_]gpu|\*gpu")
_ANY_DRIVER = "99"


def assumed_driver(manifest: Manifest) -> list[tuple[str, str, str]]:
    """The virtual package without which conda-forge's CUDA builds are not taken."""
    if manifest.cuda is None and not any(map(_ASKS_FOR_CUDA.search, manifest.python_conda)):
        return []
    return [("__cuda", _ANY_DRIVER, "0")]


def cuda_constraints(manifest: Manifest) -> list[str]:
    version = manifest.cuda and manifest.cuda.version
    return [f"cuda-version={Release.parse(version)}"] if version else []


def framework_constraints(manifest: Manifest) -> dict[str, str]:
    """By the package that each is for."""
    if not assumed_driver(manifest):
        return {}
    return {name: f"{name} * *cuda*" for name in _not_asked_for_cpu(manifest)}


def cuda_among(packages: Mapping[str, CondaPackage]) -> Release | None:
    if not any(map(cuda.is_conda_library, packages)):
        return None
    stating = packages.get("cuda-version") or packages.get(cuda.CUDA_11_PACKAGE)
    return Release.parse(stating.version) if stating else None


def torch_from(torch: PythonPackage, packages: Mapping[str, CondaPackage]) -> Torch:
    build = packages[str(torch.conda)].stem.rpartition("-")[2]
    found = re.search(r"cuda(\d+)(\d)", build)
    cuda = Release(int(found[1]), int(found[2])) if found else None
    return Torch(torch.version, cuda, is_from_conda=True)


def warnings(
    manifest: Manifest, packages: Mapping[str, CondaPackage], python: Mapping[str, PythonPackage]
) -> list[str]:
    return [*_of_cpu_builds(manifest, packages.values()), *_of_second_cuda(packages, python)]


def _of_cpu_builds(manifest: Manifest, packages: Iterable[CondaPackage]) -> Iterator[str]:
    for package in packages:
        if package.name in _not_asked_for_cpu(manifest) and "cpu" in package.stem:
            yield (
                f"conda-forge's {package.name} is its CPU build, as the project asks for no CUDA."
                f' Add [cuda] for a GPU build, or write "{package.name}=*=cpu*" to keep this one.'
            )


def second_nccl(
    manifest: Manifest, packages: Mapping[str, CondaPackage], python: Mapping[str, PythonPackage]
) -> Iterator[Problem]:
    """`[nccl]` replaces the wheel, and has a check of its own."""
    wheels = [name for name in nccl_rules.wheels_among(python) if not python[name].conda]
    if "nccl" in packages and wheels and "nccl" not in manifest.libraries:
        yield Problem(
            listed_for("nccl", manifest, packages),
            f"this brings conda-forge's NCCL {packages['nccl'].version} beside {wheels[0]}"
            f" {python[wheels[0]].version} from PyPI, and a process would use whichever it loaded"
            " first",
            "Take it and torch from the same place, or choose its CPU build. Or add [nccl] with a"
            " `version`, which then serves both.",
        )


def _of_second_cuda(
    packages: Mapping[str, CondaPackage], python: Mapping[str, PythonPackage]
) -> Iterator[str]:
    own = sorted(name for name in packages if cuda.is_conda_library(name) and name != "nccl")
    runtime = (p for p in python.values() if re.fullmatch(r"nvidia-cuda-runtime(-cu\d+)?", p.name))
    if own and (wheel := next(runtime, None)):
        yield (
            f"the image has CUDA's libraries twice: {cuda_among(packages)} from conda-forge"
            f" ({', '.join(own)}), and {Release.parse(wheel.version)} in NVIDIA's wheels. To have"
            " one copy, take all that needs CUDA from one place."
        )


def _not_asked_for_cpu(manifest: Manifest) -> list[str]:
    specs = manifest.python_conda
    return [name for name, cpu in _FRAMEWORKS.items() if not any(re.match(cpu, s) for s in specs)]
