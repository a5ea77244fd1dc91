"""conda, mamba and micromamba. The image's Python packages come from Python indexes instead."""

import re

from nixgen.importers.dockerfile.commands import apt_names, pip
from nixgen.importers.dockerfile.commands.options import split
from nixgen.importers.dockerfile.ledger import Step
from nixgen.importers.dockerfile.requirements import add_torch_index, require
from nixgen.importers.dockerfile.stage import Command, Stage

_WITH_VALUE = "-c --channel -n --name -p --prefix -f --file --solver"
_COMMON_CHANNELS = ("conda-forge", "defaults", "anaconda", "pytorch", "nvidia", "main")
_ON_PYPI = {
    "pytorch": "torch",
    "opencv": "opencv-python",
    "ruamel_yaml": "ruamel.yaml",
    "matplotlib-base": "matplotlib",
    "pytables": "tables",
}
# conda's own packages, and those that torch's wheels or every image already provide.
_NEEDLESS = re.compile(r"conda(-.*)?|mamba|pip|libgcc(-ng)?|libstdcxx(-ng)?|magma-cuda\d+|typing")


def conda(stage: Stage, command: Command) -> None:
    step, arguments = command.step, split(command.arguments, _WITH_VALUE)
    action, *specs = arguments.operands or [""]
    step.needless("it only serves conda, which the image does not have")
    if action == "run" and specs[:1] == ["pip"]:
        pip.pip(stage, command.after("pip"))
    elif action in ("env", "run", "remove", "uninstall") or arguments.has("-f", "--file"):
        step.leave("nixgen reads only the packages that `conda install` and `create` name")
    elif action in ("install", "create"):
        channels = arguments.values("-c", "--channel")
        if others := [name for name in channels if name.partition("/")[0] not in _COMMON_CHANNELS]:
            step.leave(f"nixgen has no conda channel {', '.join(others)}, only conda-forge")
            return
        stage.python_folders += tuple(map(command.path, arguments.values("-p", "--prefix")))
        for spec in specs:
            _install(stage, spec.rpartition("::")[2], step)


def _install(stage: Stage, spec: str, step: Step) -> None:
    parts = re.fullmatch(r"([\w.-]+)\s*(==|=|)([^=]*|[<>!~].*?)(=[a-z*].*)?", spec.lower())
    if parts is None:
        step.leave(f"nixgen cannot read the conda package {spec}")
        return
    name, sign, version = parts[1], parts[2], parts[3].removesuffix("*").removesuffix(".")
    if name == "python" and sign:
        stage.draft.set(("python", "version"), version, step)
    elif name in ("pytorch-cuda", "cudatoolkit", "cuda-toolkit", "cuda") and sign:
        release = ".".join(version.split(".")[:2])
        if not stage.draft.get("cuda", "version"):
            stage.draft.set(("cuda", "version"), release, step)
        if name in ("pytorch-cuda", "cudatoolkit"):
            add_torch_index(stage, release, step)
    elif apt_names.is_conda_tool(name):
        stage.draft.add(("system", "packages"), spec, step, name=name)
    elif re.match(
        r"lib(?!rosa)|cuda-(?!python)|cudnn|nccl|cpuonly|gxx|gcc|openmpi", name
    ) and not _NEEDLESS.fullmatch(name):
        step.leave(f"{name} is no Python package. See [system], [cuda] and the libraries' tables.")
    elif name != "python" and not _NEEDLESS.fullmatch(name):
        # To conda, =1.2 is any 1.2.x.
        is_series = sign and (parts[3].endswith("*") or (sign == "=" and version.count(".") < 2))
        limit = f"=={version}{'.*' if is_series else ''}" if sign else parts[3]
        require(stage, _ON_PYPI.get(name, name) + limit, step)
        step.differs("conda's Python packages are taken from PyPI, where a name may differ")
