"""The arguments with which the generated overlays call the builders of what is compiled."""

from collections.abc import Sequence

import attrs
from packaging.utils import canonicalize_name

from nixgen.flake.render import references
from nixgen.lock.model import Library, Lock, PythonPackage
from nixgen.lock.roles import PrefixId, Role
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


def extension_call(package: PythonPackage, manifest: Manifest, lock: Lock) -> tuple[str, Arguments]:
    """The name of its builder, and the arguments."""
    if package.is_prebuilt:
        return "prebuiltPythonPackage", _prebuilt_arguments(package, manifest, lock)
    return "buildPythonPackage", _compiled_arguments(package, manifest, lock)


def _prebuilt_arguments(package: PythonPackage, manifest: Manifest, lock: Lock) -> Arguments:
    build, file = package.build, package.wheel
    assert build is not None and file is not None
    return {
        **_identity(package),
        "src": Code(f"final.wheelFile final.lock.python.packages.{attribute(package.name)}.wheel"),
        **_given(isFromConda=file.url.endswith(".conda")),
        # The lock has the archs that the file serves. The check is for those that are asked for.
        **_planned(attrs.evolve(build, archs=None), package, manifest, lock),
        **({"archs": Code("final.cudaArchs")} if manifest.cuda else {}),
        **({} if build.imports is None else {"imports": build.imports}),
    }


def _compiled_arguments(package: PythonPackage, manifest: Manifest, lock: Lock) -> Arguments:
    build = package.build
    assert build is not None
    tables = {canonicalize_name(name): table for name, table in manifest.extensions.items()}
    table = tables.get(canonicalize_name(package.name), Built())
    entry = f"final.lock.python.packages.{attribute(package.name)}"
    return {
        **_identity(package),
        "src": _source(package, table, depth=3),
        "buildRequires": Code(f"final.lockedBuildRequires {entry}"),
        **_planned(build, package, manifest, lock),
        **_given(configSettings=build.config_settings, loads=build.loads),
        **({} if build.imports is None else {"imports": build.imports}),
    }


def library_arguments(library: Library, manifest: Manifest, lock: Lock) -> Arguments:
    plan = library.build
    planned = _planned(plan, library, manifest, lock)
    origin: Arguments
    if own := lock.prefix(Role.LIBRARY, library.as_owner):
        origin = {"packages": Code(f"{references.locked_prefix(own.id)}.packages")}
        if PrefixId(Role.CUDA_RUNTIME) in own.bases:
            links = {name: references.library(name) for name in plan.links}
            planned["links"] = links | {"cuda": references.prefix(Role.CUDA_RUNTIME)}
    else:
        origin = {"src": _source(library, manifest.libraries[library.name], depth=2)}
    return {
        **_identity(library),
        **origin,
        **planned,
        **_given(script=plan.script, reports=[attrs.asdict(report) for report in plan.reports]),
    }


def _identity(built: Library | PythonPackage) -> Arguments:
    return {"name": built.name, "version": built.version}


def _source(built: Library | PythonPackage, table: Built, depth: int) -> Code:
    if built.source:
        return references.fetched(built.source, depth)
    return references.local(source_of(table, ()))


def _planned(
    plan: Plan, built: Library | PythonPackage, manifest: Manifest, lock: Lock
) -> Arguments:
    def own_prefix(role: Role) -> list[Code]:
        found = lock.prefix(role, built.as_owner)
        return [references.prefix(found.id)] if found else []

    own_archs = None if plan.archs is None else arch_lists(plan.archs)
    follows_manifest = plan.archs and manifest.cuda and own_archs == arch_lists(manifest.cuda.archs)
    return _given(
        subdirectory=built.subdirectory,
        archs=Code("final.cudaArchs") if follows_manifest else own_archs,
        patches=[references.local(NamedPath((), patch, Use.COMPILED)) for patch in plan.patches],
        preBuild=plan.pre_build,
        env=plan.env,
        links={name: references.library(name) for name in plan.links},
        buildInputs=own_prefix(Role.BUILD),
        runtimeInputs=own_prefix(Role.DEPENDS),
        hasKernels=plan.kernels,
        files=plan.files,
    )


def _given(**arguments: object) -> Arguments:
    return {name: value for name, value in arguments.items() if value}
