"""Infers what a base image contains from its name and tag."""

import re

from packaging.version import Version

from nixgen.importers.dockerfile import ngc
from nixgen.importers.dockerfile.ledger import Step
from nixgen.importers.dockerfile.requirements import add_torch_index, require
from nixgen.importers.dockerfile.stage import Stage

_PYTHON_OF_UBUNTU = {"18.04": "3.6", "20.04": "3.8", "22.04": "3.10", "24.04": "3.12"}
_PLAIN_IMAGES = (
    *("scratch", "ubuntu", "debian"),
    *("continuumio/miniconda3", "condaforge/miniforge3", "mambaorg/micromamba"),
)
_WAY_OUT = "Write what you use of it as cuda.version, python.version and python.packages."


def apply_base(stage: Stage, reference: str, step: Step) -> None:
    named = re.fullmatch(r"(.*?)(?::([^:/]*))?", reference.partition("@")[0])
    assert named is not None
    image, tag = re.sub(r"^([^/]*[.:][^/]*/)?(library/)?", "", named[1]), named[2] or "latest"
    if python := _PYTHON_OF_UBUNTU.get(tag.rpartition("ubuntu")[2]):
        stage.fallbacks.set(("python", "version"), python, step)
    if image == "nvidia/cuda" and (found := re.match(r"\d+\.\d+", tag)):
        _cuda(stage, found[0], tag, step)
    elif image in ("nvidia/pytorch", "nvidia/tensorflow"):
        _ngc(stage, image, tag, step)
    elif image == "pytorch/pytorch" and (found := re.match(r"(\d[\d.]*\d)-cuda(\d+\.\d+)", tag)):
        _cuda(stage, found[2], tag, step)
        _pytorch(stage, found[1], found[2], step)
    elif image == "python" and (found := re.match(r"\d+\.\d+(\.\d+)?", tag)):
        stage.draft.set(("python", "version"), found[0], step)
    elif image in _PLAIN_IMAGES:
        step.needless("the image has its own glibc, small tools and Python")
    else:
        step.leave(f"nixgen does not know what the image {image}:{tag} holds. {_WAY_OUT}")


def _cuda(stage: Stage, version: str, tag: str, step: Step) -> None:
    stage.draft.set(("cuda", "version"), version, step)
    if "base" not in tag:
        stage.fallbacks.set(("cuda", "libraries"), "all", step)
    if cudnn := re.search(r"cudnn(\d*)", tag):
        # Since cuDNN 9, NVIDIA's tags no longer have its version.
        stage.fallbacks.set(("cuda", "cudnn"), cudnn[1] or "9", step)
    if "devel" not in tag:
        stage.draft.set(("image", "devel"), False, step)


def _pytorch(stage: Stage, torch: str, cuda: str, step: Step) -> None:
    release = Version(torch).release
    python = "3.8" if release < (1, 13) else "3.10" if release < (2, 4) else "3.11"
    stage.draft.set(("python", "version"), python, step)
    step.differs(f"the tag names no Python, so {python} is a guess at one that this torch supports")
    require(stage, f"torch=={torch}", step)
    require(stage, "torchvision", step)
    add_torch_index(stage, cuda, step)
    stage.folder = "/workspace"
    stage.draft.set(("image", "workdir"), stage.folder, step)


def _ngc(stage: Stage, image: str, tag: str, step: Step) -> None:
    month = tag.partition("-")[0]
    stage.folder = "/workspace"
    stage.draft.set(("image", "workdir"), stage.folder, step)
    if month not in ngc.RELEASES:
        step.leave(f"nixgen does not know NGC's release {month}: see its release notes. {_WAY_OUT}")
        return
    release = ngc.RELEASES[month]
    _cuda(stage, release.cuda, "devel", step)
    stage.draft.set(("python", "version"), release.python, step)
    if image == "nvidia/pytorch":
        require(stage, f"torch=={release.torch}.*", step)
        require(stage, "torchvision", step)
        step.differs(
            f"NGC's torch is NVIDIA's own snapshot from before the release {release.torch}."
            " Change that pin if a package needs another torch."
        )
    elif "tf1" in tag and month in ngc.TENSORFLOW_1:
        require(stage, f"nvidia-tensorflow==1.15.5+nv{month}", step)
        stage.draft.add(("python", "indexes"), {"url": ngc.INDEX}, step, name=ngc.INDEX)
    else:
        step.leave("nixgen does not know this image's TensorFlow. Add it to python.packages.")
    step.differs(
        "NGC's images hold much more, such as OpenMPI, DALI, and apex or Horovod. Add what you use."
    )
