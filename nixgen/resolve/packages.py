"""Resolves everything that is installed, in stages. Each takes the results of those before it."""

from collections.abc import Iterator, Set

from attrs import evolve

from nixgen.errors import InputError, Problem, Problems, refusal
from nixgen.host import console
from nixgen.lock.model import Library, Lock, Packages, Prefix, PythonPackage, closure
from nixgen.lock.staleness import Fix
from nixgen.manifest.model import Manifest
from nixgen.manifest.project import Project
from nixgen.manifest.python.interpreter import DEFAULT_PYTHON
from nixgen.manifest.rules import no_toolkit_version, toolkit_problems
from nixgen.resolve.conda import gpu_builds
from nixgen.resolve.conda.cuda_compat import read_compat
from nixgen.resolve.conda.interpreter import Interpreter
from nixgen.resolve.conda.prefixes import CondaPins, solve_prefixes
from nixgen.resolve.conda.python_libraries import misplaced_libraries
from nixgen.resolve.conda.python_packages import CondaPythonSolver
from nixgen.resolve.conda.second_copies import second_copies
from nixgen.resolve.conda.solver import Conda
from nixgen.resolve.conda.wanted import Stack, all_wanted, listed_prefixes
from nixgen.resolve.libraries import LibraryContext, resolve_libraries, without_compiler
from nixgen.resolve.python.build_environments import decides_builds
from nixgen.resolve.python.licenses import LicenseLookup
from nixgen.resolve.python.stages import plan_builds, python_context, resolve_runtime
from nixgen.resolve.sharing import SharedPins
from nixgen.resolve.sources.remote import Sources
from nixgen.resolve.sources.tables import Tables
from nixgen.resolve.toolkit import Toolkit, pin_toolkit
from nixgen.resolve.toolkit_wheels import ToolkitWheels
from nixgen.stack import nccl as nccl_rules
from nixgen.stack import nvshmem as nvshmem_rules
from nixgen.stack import torch as torch_rules
from nixgen.stack.cuda import OLDEST, Release, has_compiler
from nixgen.stack.torch import Torch


def resolve_packages(
    project: Project,
    sources: Sources,
    previous: Lock | None,
    updating: frozenset[str],
    fixes: Set[Fix],
    *,
    on_disk: Lock | None,
    shared: SharedPins,
) -> Packages:
    """Keeps the pins of `previous`, but for `updating`. It is None where `on_disk` is renewed.

    What `fixes` does not call for is taken from `previous` without solving.
    """
    manifest, problems = project.manifest, Problems()
    conda = Conda(
        manifest.exclude_newer, sources.offline, sources.logins, platform=manifest.platform
    )
    tables = Tables(project.root, sources, conda)
    pins = CondaPins(conda, shared.prefixes(previous), _in_both(updating, previous))
    interpreter = _interpreter(project, pins, previous, fixes)

    with LicenseLookup(shared.python(previous), sources) as licenses:
        # After a failed stage the conda packages are still solved, to report their problems too.
        stack = Stack(manifest=manifest)
        with problems.gathering():
            if previous and fixes == {Fix.SYSTEM}:
                stack = _locked_stack(manifest, previous, sources)
            else:
                stack = _resolve_stack(
                    project, interpreter, tables, pins, licenses, previous, on_disk, fixes, shared
                )
        if previous and fixes == {Fix.PYTHON} and _needs_the_same(stack, previous, sources):
            prefixes = previous.prefixes
        else:
            prefixes = _solve_conda(stack, interpreter, pins, problems)
        with problems.gathering():
            if stack.python:
                problems.found += misplaced_libraries(
                    manifest,
                    prefixes,
                    stack.python.packages,
                    offline=sources.offline,
                    locked_before=previous.conda if previous else (),
                )
        problems.raise_any()
        python = stack.python and licenses.added_to(stack.python)

    _warn_of_missing_plugin(stack)
    return Packages(
        exclude_newer=manifest.exclude_newer,
        cuda=str(stack.toolkit.release) if stack.toolkit else None,
        torch_cuda=str(stack.torch_cuda) if stack.torch_cuda else None,
        cuda_compat=read_compat(prefixes, previous, offline=sources.offline),
        prefixes=prefixes,
        libraries=dict(stack.libraries),
        python=python,
    )


def _interpreter(
    project: Project, pins: CondaPins, previous: Lock | None, fixes: Set[Fix]
) -> Interpreter:
    manifest, python = project.manifest, project.manifest.python
    has_local = any(table.path for table in manifest.extensions.values())
    may_be_chosen = not (has_local or project.requirements.locked or (python and python.project))
    is_as_locked = Fix.RESOLVE not in fixes
    if python and python.conda and previous and previous.python and not may_be_chosen:
        # The lock's may have been chosen before the project had a local package.
        assumed = python.version or DEFAULT_PYTHON
        is_as_locked &= f"{previous.python.version}.".startswith(f"{assumed}.")
    return Interpreter(manifest, pins, is_as_locked=is_as_locked, may_be_chosen=may_be_chosen)


def _in_both(names: frozenset[str], lock: Lock | None) -> frozenset[str]:
    """Adds the conda package that provides each Python package, as pytorch does torch."""
    packages = lock.python_packages.values() if lock else ()
    return names | {p.conda for p in packages if p.conda and p.name in names}


def _solve_conda(
    stack: Stack, interpreter: Interpreter, pins: CondaPins, problems: Problems
) -> tuple[Prefix, ...]:
    for specs in listed_prefixes(stack).values():
        with problems.gathering():
            pins.conda.check_each(specs)
    with problems.gathering():
        records = interpreter.records
        with console.working("Solving the toolchain and system packages"):
            prefixes = solve_prefixes(stack, records, pins)
        problems.found += second_copies(prefixes, stack)
        return prefixes
    return ()


def _locked_stack(manifest: Manifest, lock: Lock, sources: Sources) -> Stack:
    toolkit = None
    if manifest.cuda and lock.cuda:
        release = Release.parse(lock.cuda)
        if wheels := tuple(lock.cuda_wheels):
            toolkit = Toolkit(release, manifest.cuda, manifest.platform, wheels=wheels)
        else:
            toolkit = pin_toolkit(release, manifest.cuda, manifest.platform, sources, lock)
    return Stack(
        manifest=manifest,
        toolkit=toolkit,
        torch_cuda=Release.parse(lock.torch_cuda) if lock.torch_cuda else None,
        libraries=lock.libraries,
        python=lock.python,
        python_conda=lock.python_conda,
    )


def _needs_the_same(stack: Stack, lock: Lock, sources: Sources) -> bool:
    return all_wanted(stack) == all_wanted(_locked_stack(stack.manifest, lock, sources))


def _resolve_stack(
    project: Project,
    interpreter: Interpreter,
    tables: Tables,
    pins: CondaPins,
    licenses: LicenseLookup,
    previous: Lock | None,
    on_disk: Lock | None,
    fixes: Set[Fix],
    shared: SharedPins,
) -> Stack:
    """Python first, as torch may decide the toolkit, which decides how all else is built."""
    manifest, context, runtime = project.manifest, None, None
    if manifest.python:
        preferred = shared.python(previous) if _has_same_strategy(project, previous) else None
        own = previous.python_packages if previous else {}
        # Another variant's builds were planned beside other packages.
        has_own_builds = preferred is not None and all(
            name in own or (one.wheel and not decides_builds(one))
            for name, one in preferred.packages.items()
        )
        context = python_context(
            project,
            interpreter,
            tables,
            preferred,
            pins.updating,
            refresh_all=previous is None or shared.renews_all,
            keeps_builds=has_own_builds and fixes <= {Fix.PYTHON, Fix.SYSTEM},
            locked_versions=on_disk.python if on_disk else None,
        )
        runtime = resolve_runtime(
            context, CondaPythonSolver(manifest, pins, tables.sources, lambda: interpreter.records)
        )
        licenses.start(runtime.packages.values())
    torch = runtime.torch if runtime else None
    if runtime and torch:
        _check_torch_has_cuda(project, torch, runtime.packages["torch"], shared)
    python_conda = runtime.conda.packages if runtime else {}
    needed_cuda = (torch.cuda if torch else None) or gpu_builds.cuda_among(python_conda)
    release = _toolkit_release(manifest, torch, needed_cuda)

    toolkit = None
    if manifest.cuda and release and manifest.cuda.is_from_wheels:
        wheels = ToolkitWheels(
            project=project,
            table=manifest.cuda,
            release=release,
            sources=tables.sources,
            python=runtime.packages if runtime else {},
            python_conda=python_conda,
            previous=previous,
            offered=pins.previous,
            updating=pins.updating | shared.renewed,
        ).pinned()
        toolkit = Toolkit(release, manifest.cuda, manifest.platform, wheels=tuple(wheels))
    elif manifest.cuda and release:
        toolkit = pin_toolkit(release, manifest.cuda, manifest.platform, tables.sources, previous)
        if not (previous and previous.cuda == str(release) and fixes <= {Fix.PYTHON, Fix.SYSTEM}):
            toolkit.require_on_conda_forge(pins.conda)
    stack = Stack(
        manifest=manifest, toolkit=toolkit, torch_cuda=needed_cuda, python_conda=python_conda
    )

    libraries = resolve_libraries(
        LibraryContext(
            project=project,
            tables=tables,
            pins=pins,
            toolkit=release,
            torch_cuda=stack.torch_cuda,
            previous=shared.with_own_libraries(previous),
            sources=shared.library_sources(previous),
        )
    )
    if toolkit and not toolkit.has_compiler:
        libraries = without_compiler(libraries, manifest, toolkit)
    if not (context and runtime):
        return evolve(stack, libraries=libraries)

    problems = Problems()
    problems.found += _nccl_problems(libraries.get("nccl"), torch, runtime.packages)
    if manifest.has_table("nvshmem"):
        problems.found += _nvshmem_problems(libraries["nvshmem"], runtime.packages)
    problems.found += gpu_builds.second_nccl(manifest, python_conda, runtime.packages)
    with problems.gathering():
        versions = {name: library.version for name, library in libraries.items()}
        python = plan_builds(context, runtime, toolkit, versions)
    problems.raise_any()
    for warning in gpu_builds.warnings(manifest, python_conda, runtime.packages):
        console.warn(warning)
    if release and torch and torch.cuda and torch.cuda != release:
        console.warn(
            f"the toolkit is CUDA {release}, but torch {torch.version} was built with {torch.cuda}"
            + "; leave cuda.version out to match it" * has_compiler(torch.cuda)
        )
    return evolve(stack, libraries=libraries, python=python)


def _check_torch_has_cuda(
    project: Project, torch: Torch, package: PythonPackage, shared: SharedPins
) -> None:
    """The same requirement gives CUDA on one platform, and may give none on another."""
    is_from_pypi = package.wheel and package.wheel.url.startswith("mirror://pypi/")
    conflict = torch_rules.cpu_only_on_pypi(torch, project.manifest.platform)
    if not (is_from_pypi and conflict):
        return
    # The first is this variant's, if that has another platform.
    has_cuda_abroad = project.platforms[1:] and any(one.torch_cuda for one in shared.foreign[:1])
    if project.manifest.cuda or has_cuda_abroad:
        asking = (one.place for one in project.requirements.packages if one.name == "torch")
        raise refusal(next(asking, ("python",)), conflict.cause, conflict.way_out)
    console.warn(f"{conflict.cause}. {conflict.way_out}")


def _has_same_strategy(project: Project, previous: Lock | None) -> bool:
    """As in uv, the highest versions are not kept once a project asks for the lowest."""
    if previous is None or previous.inputs is None:
        return True
    before = previous.inputs.get("python", {}).get("uv", {}).get("resolution")
    return bool(before == project.requirements.uv_settings.get("resolution"))


def _toolkit_release(
    manifest: Manifest, torch: Torch | None, needed: Release | None
) -> Release | None:
    """The manifest's, or else the packages'. Refuses one that torch or the archs do not fit."""
    if manifest.cuda is None:
        return None
    release = Release.parse(manifest.cuda.version) if manifest.cuda.version else needed
    if problems := list(_cuda_problems(manifest, release, torch)):
        raise InputError(*problems)
    return release


def _warn_of_missing_plugin(stack: Stack) -> None:
    efa, wheels = stack.manifest.efa, stack.python.packages if stack.python else ()
    has_nccl = "nccl" in stack.libraries or nccl_rules.wheels_among(wheels)
    if efa and has_nccl and "aws-ofi-nccl" not in stack.libraries:
        console.warn(
            f"EFA installer {efa.installer} has no plugin for NCCL, which will take"
            " sockets. Add [aws-ofi-nccl]."
        )


def _cuda_problems(
    manifest: Manifest, toolkit: Release | None, torch: Torch | None
) -> Iterator[Problem]:
    if manifest.cuda is None:
        return
    if toolkit is None:
        yield no_toolkit_version()
    elif torch and toolkit < OLDEST:
        yield Problem(
            ("cuda",),
            f"torch {torch.version} was built with CUDA {toolkit}, whose toolkit is not supported",
            f"Use a torch built with CUDA {OLDEST} or later, or remove [cuda].",
        )
    elif torch and torch.cuda:
        yield from toolkit_problems(manifest.cuda, toolkit)
        if conflict := torch_rules.toolkit_conflict(toolkit, torch.version, torch.cuda):
            yield Problem(("cuda", "version"), conflict.cause, conflict.way_out)


def _nccl_problems(
    nccl: Library | None, torch: Torch | None, packages: dict[str, PythonPackage]
) -> Iterator[Problem]:
    if nccl is None or torch is None or torch.cuda is None or packages["torch"].conda:
        return
    wheels = nccl_rules.wheels_among(closure(["torch"], packages))
    if not wheels:
        console.warn(
            f"torch {torch.version} has NCCL linked in statically, so it will not use NCCL"
            f" {nccl.version}. A torch that requires NVIDIA's NCCL wheel would."
        )
    for wheel in (packages[name] for name in wheels):
        if conflict := nccl_rules.torch_conflict(nccl.version, torch.version, wheel.version):
            yield Problem(("nccl",), conflict.cause, conflict.way_out)


def _nvshmem_problems(nvshmem: Library, packages: dict[str, PythonPackage]) -> Iterator[Problem]:
    for name in nvshmem_rules.wheels_among(closure(["torch"], packages)):
        versions = nvshmem.version, packages["torch"].version, packages[name].version
        if conflict := nvshmem_rules.torch_conflict(*versions):
            yield Problem(("nvshmem",), conflict.cause, conflict.way_out)
