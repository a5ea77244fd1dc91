"""The image's variables, without those that only served Docker's build or its folders."""

import re

from nixgen.importers.dockerfile import secrets
from nixgen.importers.dockerfile.ledger import Step
from nixgen.importers.dockerfile.stage import HAS_OWN_VALUE, Stage, absolute
from nixgen.importers.dockerfile.words import UNKNOWN

_SET_BY_NIXGEN = re.compile(
    r"CUDA_(HOME|PATH|ROOT|VERSION|TOOLKIT_ROOT_DIR)|CUDACXX|NVIDIA_REQUIRE_CUDA|CC|CXX|HOME"
)
FOR_INSTALLERS = re.compile(
    r"DEBIAN_FRONTEND|DEBCONF_\w+|APT_\w+|CONDA_\w+|MAMBA_\w+|VIRTUAL_ENV|FORCE_CUDA|MAKEFLAGS"
    r"|PIP_(?!.*(INDEX_URL|FIND_LINKS|CONSTRAINT))\w+|UV_(?!.*INDEX)\w+|CMAKE_PREFIX_PATH"
    r"|MAX_(JOBS|CONCURRENCY)|NVCC_THREADS|CMAKE_BUILD_PARALLEL_LEVEL"
)
_SEARCH_PATH = re.compile(r"(PYTHON|C|MAN|\w+_)?PATH|LD_PRELOAD")
_SYSTEM_FOLDER = re.compile(r"(/usr(/local)?)?/(s?bin|lib(64)?|include)")


def export(stage: Stage, name: str, value: str, step: Step) -> None:
    if secrets.SECRET in value:
        step.leave(secrets.REASON)
    elif name == "TORCH_CUDA_ARCH_LIST":
        set_archs(stage, value, step)
    elif _SET_BY_NIXGEN.fullmatch(name):
        step.needless("nixgen or the container's runtime sets it")
    elif FOR_INSTALLERS.fullmatch(name):
        step.needless("it steers an installer or a compiler that nixgen runs in its own way")
    elif UNKNOWN in value:
        step.leave("its value is the output of a program")
    else:
        stage.draft.update(("image", "env", name), value, step)


def set_archs(stage: Stage, text: str, step: Step) -> None:
    if names := re.findall(r"[^\s;,]+", text):
        for path in list(stage.draft.under("cuda", "archs")):
            if path[-1] not in names:
                stage.draft.remove(*path)
        for name in names:
            stage.draft.add(("cuda", "archs"), name, step)


def drop_replaced_folders(stage: Stage) -> None:
    """Drops variables' references to folders that nixgen replaces.

    This runs last, since a variable often names a folder before anything is installed there.
    """
    for path, entry in stage.draft.under("image", "env").items():
        name, value = path[-1], entry.value
        if _SEARCH_PATH.fullmatch(name):
            value = _search_path(stage, name, value, entry.steps[-1])
        elif value.startswith("/") and stage.is_replaced(absolute(value)):
            is_mpi = name == "MPI_HOME" and stage.draft.under("openmpi")
            value = "${openmpi}" if is_mpi else None
        if value is None:
            stage.draft.remove(*path)
            for step in entry.steps:
                step.needless("it names folders whose contents nixgen installs and finds elsewhere")
        else:
            stage.draft.set(path, value, *entry.steps)


def _search_path(stage: Stage, name: str, value: str, step: Step) -> str | None:
    """Rewrites a search path. The image's own folders go where `$PATH` or the system's were."""
    own, written = f"${{{name}}}", list(dict.fromkeys(filter(None, value.split(":"))))
    if name in HAS_OWN_VALUE and own not in written:
        system = (n for n, folder in enumerate(written) if _SYSTEM_FOLDER.fullmatch(folder))
        written.insert(next(system, len(written)), own)
    folders = [folder for folder in written if not _is_gone(stage, folder)]
    if folders in ([], [own]):
        return None
    if own in written:
        at = folders.index(own)
        if folders[:at] != written[:at]:
            step.differs(f"the folders that nixgen replaces are searched after {folders[at - 1]}")
    return ":".join(folders)


def _is_gone(stage: Stage, folder: str) -> bool:
    place = absolute(folder)
    return folder.startswith("/") and bool(
        _SYSTEM_FOLDER.fullmatch(place) or stage.is_replaced(place)
    )
