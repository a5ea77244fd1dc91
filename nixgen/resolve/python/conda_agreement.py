"""Brings the versions of `python.conda` to those that the other Python packages accept.

Neither solver can see the other's packages. So uv first solves as if it could choose the versions
that conda provides, and each one that it has to reject becomes a limit for the next conda solve.
"""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from attrs import evolve
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from nixgen.errors import InputError, Keys, Place, Problem
from nixgen.resolve.conda import gpu_builds
from nixgen.resolve.conda.listed import listed_for
from nixgen.resolve.conda.python_packages import CondaPython, CondaPythonSolver
from nixgen.resolve.conda.solver import name_of
from nixgen.resolve.python.context import PythonContext
from nixgen.resolve.python.solve import solve_without_unbuildable
from nixgen.resolve.python.stubs import stub_requirement
from nixgen.resolve.python.uv import KnownMetadata, Request
from nixgen.resolve.python.uv_errors import UnresolvableError
from nixgen.stack.torch import cuda_of, is_old

_MAX_ROUNDS = 10
_NEWEST_NUMPY_FOR_OLD_TORCH = "1.99"

_Versions = Mapping[str, str]


def agreed(
    context: PythonContext, solver: CondaPythonSolver, request: Request, stubs: Path
) -> CondaPython:
    """As near as conda-forge allows. What still differs shows when `with_conda` is solved."""
    conda = context.conda
    if not conda.packages:
        return conda
    unmovable: set[str] = set()
    for _ in range(_MAX_ROUNDS):
        if problems := list(_with_two_sources(context, conda)):
            raise InputError(*problems)
        free = _solve_freely(context, conda, request, stubs, unmovable)
        limits = _limits(context, conda, request, stubs, free)
        limits = {name: limit for name, limit in limits.items() if name not in unmovable}
        if not limits:
            break
        for name, limit in limits.items():
            if limited := _with_limit(solver, conda, limit):
                conda = limited
            else:
                unmovable.add(name)
    if problems := list(_unlike_locked(context, conda)):
        raise InputError(*problems)
    return conda


def with_conda(context: PythonContext, request: Request, stubs: Path) -> Request:
    """Has uv take conda's packages as they are. A constraint holds under an override too."""
    own = _stubs(context, context.conda, context.conda.provided, stubs)
    return evolve(
        request,
        requirements=[*request.requirements, *own],
        constraints=[*request.constraints, *own],
    )


def conda_side(context: PythonContext, conda: CondaPython, name: str) -> Problem:
    """The other half of a conflict over the Python package `name`."""
    return Problem(
        _keys_for(context, conda, name),
        f"this brings {name} {conda.provided[name].package.version} from conda-forge, which has no"
        " version of it that fits both this and the other Python packages",
        "Loosen a version on either side, or take this from PyPI too.",
    )


def _with_limit(solver: CondaPythonSolver, conda: CondaPython, limit: str) -> CondaPython | None:
    try:
        limited = solver.solve([*conda.limits, limit])
    except InputError:
        return None
    # The solver can also escape a limit, by going back to releases that do without the package.
    is_dropped = name_of(limit) in conda.packages.keys() - limited.packages.keys()
    return None if is_dropped else limited


def _solve_freely(
    context: PythonContext, conda: CondaPython, request: Request, stubs: Path, held: set[str]
) -> _Versions:
    """Prefers conda's versions, and holds on to those that no index has. Empty if it fails."""
    held = held & conda.provided.keys()
    while True:
        try:
            return _versions(context, conda, request, stubs, held)
        except UnresolvableError as error:
            if not (more := (conda.provided.keys() & error.mentioned) - held):
                return {}
            # One at a time, as the others may be named only for the way that leads to it.
            held = held | {min(more, key=error.mentioned.index)}


def _versions(
    context: PythonContext, conda: CondaPython, request: Request, stubs: Path, held: Collection[str]
) -> _Versions:
    free = [name for name in conda.provided if name not in held and name not in context.locked]
    others = [package for package in request.preferred if package.name not in conda.provided]
    trial = evolve(
        request,
        constraints=[*request.constraints, *_stubs(context, conda, held, stubs)],
        preferred=[*others, *(conda.provided[name].package for name in free)],
        known_metadata=[*request.known_metadata, *map(KnownMetadata, free)],
    )
    pins = solve_without_unbuildable(context.uv, trial).pins
    return {pin.name: pin.version for pin in pins if pin.version}


def _limits(
    context: PythonContext, conda: CondaPython, request: Request, stubs: Path, free: _Versions
) -> dict[str, str]:
    """Conda specs that lead towards the versions `free`, by the package that each is for."""
    have = {name: one.package for name, one in conda.provided.items()}
    others = [f"{name}=={version}" for name, version in free.items() if name not in have]
    around = evolve(request, constraints=[*request.constraints, *others])

    def is_rejected(name: str) -> bool:
        """uv also takes another version where the index merely lacks conda's."""
        try:
            _versions(context, conda, around, stubs, [name])
        except UnresolvableError:
            return True
        return False

    differing = (n for n in have if n in free and Version(free[n]) != Version(have[n].version))
    wanted = {n: free[n] for n in differing if n in context.locked or is_rejected(n)}
    if _needs_older_numpy(context, conda, free):
        wanted.setdefault("numpy", _NEWEST_NUMPY_FOR_OLD_TORCH)

    limits = {}
    for name, version in wanted.items():
        package, goal = conda.packages[str(have[name].conda)], Version(version).public
        is_too_new = Version(have[name].version) > Version(goal)
        bound = f"<={goal}" if is_too_new else f">{package.version}"
        limits[name] = f"{package.name} {f'=={goal}' if name in context.locked else bound}"
    # A limit that has not helped once will not help again.
    limits |= _cuda_limit(conda, free)
    return {name: limit for name, limit in limits.items() if limit not in conda.limits}


def _needs_older_numpy(context: PythonContext, conda: CondaPython, free: _Versions) -> bool:
    numpy, overrides = conda.provided.get("numpy"), context.project.requirements.overrides
    is_decided = "numpy" in context.locked or any(wanted.name == "numpy" for wanted in overrides)
    if numpy is None or is_decided or "torch" not in free or "torch" in conda.provided:
        return False
    return is_old(free["torch"]) and Version(numpy.package.version).major > 1


def _cuda_limit(conda: CondaPython, free: _Versions) -> dict[str, str]:
    """conda-forge's CUDA libraries are to be of the release that torch was built with."""
    if conda.torch:
        release = conda.torch.cuda
    else:
        release = cuda_of(free["torch"], free) if "torch" in free else None
    if release is None or gpu_builds.cuda_among(conda.packages) in (None, release):
        return {}
    return {"cuda-version": f"cuda-version={release}"}


def _stubs(
    context: PythonContext, conda: CondaPython, names: Collection[str], folder: Path
) -> list[str]:
    """A package in another tool's lock has a stand-in already."""
    chosen = (conda.provided[name] for name in sorted(names) if name not in context.locked)
    return [stub_requirement(folder, one.package, one.requires, one.extras) for one in chosen]


def _with_two_sources(context: PythonContext, conda: CondaPython) -> Iterator[Problem]:
    asked, settings = context.project.requirements, context.settings
    entries = (*asked.packages, *asked.constraints, *asked.overrides)
    elsewhere: list[tuple[str, Place]] = [
        *((w.name, w.place) for w in entries if Requirement(w.text).url),
        *((name, ("python", "extensions", name)) for name in settings.extensions),
        *((name, ("python", "indexes")) for index in asked.indexes for name in index.packages),
        *((n, e.place) for n, e in context.locked.entries.items() if not e.pin.is_from_an_index),
    ]
    excluded: list[tuple[str, Place]] = [(n, ("python", "exclude")) for n in settings.exclude]
    for listed, verb in ((elsewhere, "names another source for"), (excluded, "leaves out")):
        for name, place in ((canonicalize_name(name), place) for name, place in listed):
            if name in conda.provided:
                cause = f"this {verb} {name}, which comes from conda-forge"
                yield Problem(place, cause, "Remove this, or the conda package that brings it.")
                keys = _keys_for(context, conda, name)
                yield Problem(keys, f"this brings {name}", "Take it from PyPI instead.")


def _unlike_locked(context: PythonContext, conda: CondaPython) -> Iterator[Problem]:
    for name in sorted(conda.provided.keys() & context.locked.entries.keys()):
        entry, version = context.locked.entries[name], conda.provided[name].package.version
        if Version(entry.pin.version or "0") != Version(version):
            cause = f"this has {name} {entry.pin.version}, but conda-forge's is {version}"
            way_out = f"Write this file again, with the constraint {name}=={version}."
            yield Problem(entry.place, cause, way_out)
            yield conda_side(context, conda, name)


def _keys_for(context: PythonContext, conda: CondaPython, name: str) -> Keys:
    provider = str(conda.provided[name].package.conda)
    return listed_for(provider, context.project.manifest, conda.packages)
