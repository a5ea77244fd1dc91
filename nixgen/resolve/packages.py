"""Resolves everything that is installed: Python first, as torch may decide the CUDA toolkit."""

from collections.abc import Iterator

from nixgen import console
from nixgen.compat import torch as torch_rules
from nixgen.compat.cuda import OLDEST, Release
from nixgen.compat.torch import Torch
from nixgen.errors import InputError, Problem, Problems
from nixgen.lock.model import Packages
from nixgen.manifest import Project
from nixgen.manifest.model import Manifest
from nixgen.manifest.rules import no_toolkit_version, toolkit_problems
from nixgen.resolve.conda import Conda, Records
from nixgen.resolve.prefixes import Planner
from nixgen.resolve.python import PythonResolver, torch_in
from nixgen.resolve.sources import Sources
from nixgen.resolve.uv import Uv


def resolve_packages(
    project: Project, sources: Sources, previous: Packages | None, updating: frozenset[str]
) -> Packages:
    manifest = project.manifest
    conda = Conda(manifest.exclude_newer, sources.offline)
    planner = Planner(conda, manifest, previous, updating)
    problems = Problems()

    interpreter: Records = {}
    python = torch = None
    toolkit = _toolkit(manifest, None)
    if manifest.python:
        with problems.gathering():
            with console.working("Solving Python"):
                interpreter = planner.solve_interpreter()
            uv = Uv(
                python=conda.install(interpreter.values(), "Python") / "bin/python3",
                settings=project.requirements,
                exclude_newer=manifest.exclude_newer,
                offline=sources.offline,
                compiled=["torch", *manifest.extensions],
                refresh=[] if sources.offline else _refresh_options(previous, updating),
            )
            version = str(interpreter["python"].version)
            old = previous.python if previous else None
            resolver = PythonResolver(project, version, uv, sources, conda, old, updating)
            packages = resolver.resolve()
            torch = torch_in(packages)
            toolkit = _toolkit(manifest, torch)
            if misfits := list(_cuda_problems(manifest, toolkit, torch)):
                raise InputError(*misfits)
            python = resolver.with_builds(packages, toolkit)
            planner.extensions = python.extensions

    for specs in planner.leaves().values():
        with problems.gathering():
            conda.check_each(specs)
    with problems.gathering(), console.working("Solving the toolchain and system packages"):
        sources_in_git = any(p.source and p.source.commit for p in python or ())
        shared = planner.plan_shared(
            interpreter,
            str(toolkit) if toolkit and toolkit >= OLDEST else None,
            with_triton=bool(python and any("triton" in name for name in python.packages)),
            with_git=sources_in_git or any(file.git for file in manifest.image.files.values()),
        )
        for prefix, specs in planner.leaves().items():
            planner.plan_leaf(prefix, specs, shared)
    problems.raise_any()

    if toolkit and torch and torch.cuda and torch.cuda != toolkit:
        console.warn(
            f"the toolkit is CUDA {toolkit}, but torch {torch.version} was built with {torch.cuda};"
            " leave cuda.version out to match it"
        )
    members = {package.key: package for prefix in planner.prefixes.values() for package in prefix}
    return Packages(
        exclude_newer=manifest.exclude_newer,
        cuda=str(toolkit) if toolkit else None,
        torch_cuda=str(torch.cuda) if torch and torch.cuda else None,
        prefixes={
            name: tuple(package.key for package in prefix)
            for name, prefix in sorted(planner.prefixes.items())
        },
        conda=dict(sorted(members.items())),
        python=python,
    )


def _refresh_options(previous: Packages | None, updating: frozenset[str]) -> list[str]:
    if previous is None:
        return ["--refresh"]
    names = updating & {package.name for package in previous.python or ()}
    return [f"--refresh-package={name}" for name in sorted(names)]


def _toolkit(manifest: Manifest, torch: Torch | None) -> Release | None:
    if manifest.cuda is None:
        return None
    if manifest.cuda.version:
        return Release.parse(manifest.cuda.version)
    return torch.cuda if torch else None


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
