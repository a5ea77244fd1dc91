"""Resolves everything that is installed: Python first, as torch may decide the CUDA toolkit."""

from collections.abc import Iterator

from nixgen.errors import InputError, Problem, Problems
from nixgen.host import console
from nixgen.lock.file import read_lock
from nixgen.lock.model import Library, Packages, PythonPackage, closure
from nixgen.manifest.model import Manifest
from nixgen.manifest.project import Project
from nixgen.manifest.rules import no_toolkit_version, toolkit_problems
from nixgen.resolve.conda.prefixes import Planner
from nixgen.resolve.conda.python_libraries import misplaced_libraries
from nixgen.resolve.conda.solver import Conda, Records
from nixgen.resolve.libraries import LibraryResolver, without_compiler
from nixgen.resolve.python.stages import plan_builds, python_context, resolve_runtime
from nixgen.resolve.sources.remote import Sources
from nixgen.resolve.sources.tables import Tables
from nixgen.resolve.toolkit import pin_toolkit
from nixgen.stack import nccl as nccl_rules
from nixgen.stack import torch as torch_rules
from nixgen.stack.cuda import ALL_LIBRARIES, OLDEST, Release, has_compiler
from nixgen.stack.torch import Torch


def resolve_packages(
    project: Project, sources: Sources, previous: Packages | None, updating: frozenset[str]
) -> Packages:
    manifest = project.manifest
    conda = Conda(manifest.exclude_newer, sources.offline, sources.logins)
    planner = Planner(conda, manifest, previous, updating)
    problems = Problems()

    tables = Tables(project.root, sources, conda)
    interpreter: Records = {}
    python = torch = None
    packages: dict[str, PythonPackage] = {}
    release, toolkit = _release(manifest, None), None
    with problems.gathering():
        if manifest.python:
            with console.working("Solving Python"):
                interpreter = planner.solve_interpreter()
            on_disk = read_lock(project.root)
            context = python_context(
                project,
                interpreter,
                tables,
                previous.python if previous else None,
                updating,
                refresh_all=previous is None,
                locked_versions=on_disk.python if on_disk else None,
            )
            runtime = resolve_runtime(context)
            packages, torch = runtime.packages, runtime.torch
            release = _release(manifest, torch)
            if misfits := list(_cuda_problems(manifest, release, torch)):
                raise InputError(*misfits)
        if manifest.cuda and release:
            toolkit = pin_toolkit(release, manifest.cuda, sources, previous)

        kept = previous.libraries if previous else {}
        planner.libraries = LibraryResolver(
            manifest, tables, release, _supported(torch), kept, updating
        ).resolve()
        if toolkit and not toolkit.has_compiler:
            planner.libraries = without_compiler(planner.libraries, manifest, toolkit)
        problems.found += _nccl_problems(planner.libraries.get("nccl"), torch, packages)
        if manifest.python:
            versions = {name: library.version for name, library in planner.libraries.items()}
            python = plan_builds(context, runtime, toolkit, versions)
            planner.extensions = python.extensions

    for specs in planner.leaves().values():
        with problems.gathering():
            conda.check_each(specs)
    with problems.gathering(), console.working("Solving the toolchain and system packages"):
        built: list[Library | PythonPackage] = [*planner.libraries.values(), *(python or ())]
        sources_in_git = any(one.source and one.source.commit for one in built)
        shared = planner.plan_shared(
            interpreter,
            toolkit,
            torch_cuda=_supported(torch),
            with_triton=bool(python and any("triton" in name for name in python.packages)),
            with_git=sources_in_git or any(file.git for file in manifest.image.files.values()),
        )
        for prefix, specs in planner.leaves().items():
            planner.plan_leaf(prefix, specs, shared)
        problems.found += planner.second_copies()
        before = previous.conda if previous else ()
        problems.found += misplaced_libraries(
            manifest, planner.prefixes, packages, offline=sources.offline, locked_before=before
        )
    problems.raise_any()

    if release and torch and torch.cuda and torch.cuda != release:
        console.warn(
            f"the toolkit is CUDA {release}, but torch {torch.version} was built with {torch.cuda}"
            + "; leave cuda.version out to match it" * has_compiler(torch.cuda)
        )
    has_nccl = "nccl" in planner.libraries or nccl_rules.wheels_among(packages)
    if manifest.efa and has_nccl and "aws-ofi-nccl" not in planner.libraries:
        console.warn(
            f"EFA installer {manifest.efa.installer} has no plugin for NCCL, which will take"
            " sockets. Add [aws-ofi-nccl]."
        )
    members = {package.key: package for prefix in planner.prefixes.values() for package in prefix}
    return Packages(
        exclude_newer=manifest.exclude_newer,
        cuda=str(release) if release else None,
        torch_cuda=str(torch.cuda) if torch and torch.cuda else None,
        prefixes={
            name: tuple(package.key for package in prefix)
            for name, prefix in sorted(planner.prefixes.items())
        },
        conda=dict(sorted(members.items())),
        cuda_archives=toolkit.archives(with_all_libraries=ALL_LIBRARIES in shared)
        if toolkit
        else {},
        libraries=planner.libraries,
        python=python,
    )


def _release(manifest: Manifest, torch: Torch | None) -> Release | None:
    if manifest.cuda is None:
        return None
    if manifest.cuda.version:
        return Release.parse(manifest.cuda.version)
    return torch.cuda if torch else None


def _supported(torch: Torch | None) -> Release | None:
    """The CUDA of this torch, if conda-forge's libraries can be chosen by it."""
    return torch.cuda if torch and torch.cuda and torch.cuda >= OLDEST else None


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
    if nccl is None or torch is None or torch.cuda is None:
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
