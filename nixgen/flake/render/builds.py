"""The arguments with which the generated overlays call the builders of what is compiled."""

import shlex
from collections.abc import Sequence

import attrs
from packaging.utils import canonicalize_name

from nixgen.flake.render import references
from nixgen.lock.model import Library, Lock, PythonPackage
from nixgen.manifest.local.named import NamedPath, Use, source_of
from nixgen.manifest.model import Manifest
from nixgen.nix.expression import Code, attribute
from nixgen.recipes.base import Plan
from nixgen.recipes.tables import Built
from nixgen.stack import archs

Arguments = dict[str, object]


def arch_lists(names: Sequence[str]) -> Arguments:
    chosen = archs.merged(names)
    return {
        "targets": [target for arch in chosen for target in arch.targets],
        "torch": archs.torch_list(chosen),
        "cmake": archs.cmake_list(chosen),
    }


def extension_arguments(package: PythonPackage, manifest: Manifest, lock: Lock) -> Arguments:
    build = package.build
    assert build is not None
    tables = {canonicalize_name(name): table for name, table in manifest.extensions.items()}
    table = tables.get(canonicalize_name(package.name), Built())
    entry = f"final.lock.python.packages.{attribute(package.name)}"
    settings = {key: _setting(key, words) for key, words in build.config_settings.items()}
    return {
        **_identity(package),
        "src": _source(package, table, depth=3),
        "buildRequires": Code(f"final.lockedBuildRequires {entry}"),
        **_planned(build, package.name, package.subdirectory, manifest, lock),
        **_given(configSettings=settings, loads=build.loads),
        **({} if build.imports is None else {"imports": build.imports}),
    }


def library_arguments(library: Library, manifest: Manifest, lock: Lock) -> Arguments:
    plan = library.build
    origin: Arguments
    if library.conda:
        origin = {"packages": Code(f"final.lock.prefixes.{attribute(library.prefix)}")}
    else:
        origin = {"src": _source(library, manifest.libraries[library.name], depth=2)}
    planned = _planned(plan, library.prefix, library.subdirectory, manifest, lock)
    if library.conda and lock.rests_on_cuda_runtime(library.prefix):
        links = {name: references.library(name) for name in plan.links}
        planned["links"] = links | {"cuda": references.prefix("cuda-runtime")}
    return {
        **_identity(library),
        **origin,
        **planned,
        **_given(script=plan.script, reports=[attrs.asdict(report) for report in plan.reports]),
    }


def _setting(key: str, words: Sequence[str]) -> str | Sequence[str]:
    """One word is a string, as from pip, but setuptools before 64 takes its flags only as a list.

    A later one splits a string as a shell does, so what it would split stays a string.
    """
    if len(words) != 1 or (key == "--global-option" and shlex.quote(words[0]) == words[0]):
        return words
    return words[0]


def _identity(built: Library | PythonPackage) -> Arguments:
    return {"name": built.name, "version": built.version}


def _source(built: Library | PythonPackage, table: Built, depth: int) -> Code:
    if built.source:
        return references.fetched(built.source, depth)
    return references.local(source_of(table, ()))


def _planned(
    plan: Plan, owner: str, subdirectory: str | None, manifest: Manifest, lock: Lock
) -> Arguments:
    def own_prefix(kind: str) -> list[Code]:
        return [references.prefix(name) for name in [f"{kind}-{owner}"] if name in lock.prefixes]

    own_archs = None if plan.archs is None else arch_lists(plan.archs)
    follows_manifest = plan.archs and manifest.cuda and own_archs == arch_lists(manifest.cuda.archs)
    return _given(
        subdirectory=subdirectory,
        archs=Code("final.cudaArchs") if follows_manifest else own_archs,
        patches=[references.local(NamedPath((), patch, Use.COMPILED)) for patch in plan.patches],
        preBuild=plan.pre_build,
        env=plan.env,
        links={name: references.library(name) for name in plan.links},
        buildInputs=own_prefix("build"),
        runtimeInputs=own_prefix("depends"),
        hasKernels=plan.kernels,
        files=plan.files,
    )


def _given(**arguments: object) -> Arguments:
    return {name: value for name, value in arguments.items() if value}
