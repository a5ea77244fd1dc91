"""apt and apt-get."""

import re

from nixgen.importers.dockerfile.commands import apt_names
from nixgen.importers.dockerfile.commands.options import split
from nixgen.importers.dockerfile.ledger import Step
from nixgen.importers.dockerfile.requirements import require
from nixgen.importers.dockerfile.stage import Command, Stage
from nixgen.stack import cuda

OWN_SOURCES = "it only serves apt, which the image does not have"
NO_SUDO = "the image has no sudo, as a Nix store holds no setuid program"
# The release that nixgen's recipe is tested with.
OPENMPI = "4.1.4"

_CUDA_PACKAGE = re.compile(r"(?:cuda-|lib)([a-z-]+?)(-dev)?(?:-\d+-\d+)?")
_PYTHON = re.compile(
    r"(?:lib)?python(3\.\d+|3)?(-(pip|venv|distutils|setuptools|wheel|is-python3|full))?"
)


def apt(stage: Stage, command: Command) -> None:
    action, *packages = split(command.arguments, "-o -t").operands or [""]
    step = command.step
    step.needless(OWN_SOURCES)
    if action == "install":
        step.needless("the image has these anyway" if packages else OWN_SOURCES)
        unknown = [package for package in packages if not _install(stage, package, step)]
        if unknown:
            way_out = "Look in conda-forge or nixpkgs. The other packages are carried over."
            step.leave(f"nixgen knows no equivalent of {', '.join(unknown)}. {way_out}")
    elif action in ("remove", "purge"):
        step.needless("the image holds only what the manifest names")
        for package in packages:
            if name := apt_names.conda_name(package.removesuffix("-dev")):
                stage.draft.remove("system", "packages", name)
    elif action in ("build-dep", "source", "download"):
        step.leave(f"the manifest has nothing like apt's {action}")


def use_openmpi(stage: Stage, step: Step) -> None:
    stage.fallbacks.update(("openmpi",), {"version": OPENMPI}, step)


def _install(stage: Stage, package: str, step: Step) -> bool:
    full_name, _, version = package.partition("=")
    name, draft = full_name.removesuffix("-dev"), stage.draft
    if _install_nvidias(stage, name, version, step):
        return True
    if python := _PYTHON.fullmatch(name):
        if "." in (python[1] or ""):
            draft.update(("python", "version"), python[1], step)
        elif default := draft.get("python", "version") or stage.fallbacks.get("python", "version"):
            earlier = stage.fallbacks.entries.get(("python", "version"))
            draft.update(("python", "version"), default, *(earlier.steps if earlier else ()), step)
        else:
            draft.update(("python",), {}, step)
    elif name in apt_names.ON_PYPI:
        require(stage, apt_names.ON_PYPI[name], step)
    elif name == "sudo":
        step.leave(NO_SUDO)
    elif name in ("ssh", "openssh-server", "pdsh"):
        draft.update(("image", "ssh", "enable"), True, step)
    elif name == "openssh-client":
        draft.add(("system", "packages"), "openssh", step)
    elif name in ("openmpi-bin", "libopenmpi", "openmpi-common"):
        use_openmpi(stage, step)
        step.differs(f"OpenMPI is {OPENMPI}, whichever the distribution had")
    elif apt_names.COMPILERS.fullmatch(name):
        draft.remove("image", "devel")
        if gcc := re.fullmatch(r"g..-(\d+)", name):
            draft.update(("cuda", "gcc"), gcc[1], step)
    elif conda := apt_names.conda_name(name):
        draft.add(("system", "packages"), conda, step)
        if version:
            step.differs(f"the distribution's version {version} of {name} is not kept")
    elif name in apt_names.NIXPKGS:
        draft.add(("system", "nixpkgs"), apt_names.NIXPKGS[name], step)
    else:
        return bool(apt_names.IN_EVERY_IMAGE.fullmatch(name))
    return True


def _install_nvidias(stage: Stage, name: str, version: str, step: Step) -> bool:
    release = re.match(r"\d+\.\d+\.\d+", version)
    part = _CUDA_PACKAGE.fullmatch(name)
    if cudnn := re.match(r"libcudnn(\d+)", name):
        stage.fallbacks.update(("cuda", "cudnn"), release[0] if release else cudnn[1], step)
    elif name in ("libnccl2", "libnccl"):
        if release:
            stage.fallbacks.update(("nccl",), {"version": release[0]}, step)
        else:
            step.differs("it names no version, so NCCL is the one that torch brings")
    elif part and (part[1] in cuda.LIBRARIES or part[1] in ("libraries", "toolkit")):
        known = stage.fallbacks.get("cuda", "libraries") or []
        is_all = known == "all" or part[1] not in cuda.LIBRARIES
        libraries = "all" if is_all else sorted({*known, part[1]})
        stage.fallbacks.update(("cuda", "libraries"), libraries, step)
    elif not (
        part and part[1] in ("cudart", "nvcc", "compiler", "command-line-tools", "minimal-build")
    ):
        return False
    if toolkit := re.search(r"-(\d+)-(\d+)$", name):
        stage.draft.update(("cuda", "version"), f"{toolkit[1]}.{toolkit[2]}", step)
    if name.startswith(("cuda-nvcc", "cuda-toolkit", "cuda-compiler")):
        stage.draft.remove("image", "devel")
    return True
