"""Asks each extension's recipe how to build it for this stack, and adds what its table says."""

from collections.abc import Mapping

from attrs import evolve

from nixgen.errors import refusal
from nixgen.host import console
from nixgen.recipes.base import Build, Subject
from nixgen.recipes.python import recipe_for
from nixgen.recipes.tables import Extension
from nixgen.resolve.python.context import PythonContext
from nixgen.resolve.python.extensions import PinnedExtension
from nixgen.resolve.sources.tables import blaming, with_table
from nixgen.resolve.toolkit import Toolkit
from nixgen.stack import archs
from nixgen.stack.torch import Torch


def plan_build(
    context: PythonContext,
    extension: PinnedExtension,
    toolkit: Toolkit | None,
    torch: Torch | None,
    libraries: Mapping[str, str],
    python_packages: Mapping[str, str],
) -> Build:
    package, table, place = extension.package, extension.table, extension.place
    assert package.declared is not None
    if package.build and package.is_prebuilt:
        return _with_extension_settings(with_table(package.build, table, libraries), table)
    cuda = context.project.manifest.cuda if table.cuda else None
    asked = archs.merged(cuda.archs if cuda else ())
    if extension.builds_with_torch and torch is None:
        raise refusal(
            place,
            f"{package.name} builds against torch, which the image would lack",
            "Add torch to python.packages.",
        )

    with context.tables.opened(table, package.source, place) as tree:
        manifest = context.project.manifest
        subject = Subject(
            name=package.name,
            version=package.version,
            folder=tree / table.subdirectory,
            commit=package.source.commit if package.source else None,
            features=table.features,
            env=table.env,
            has_kernels=package.declared.kernels and table.cuda,
            platform=manifest.platform,
            toolkit=toolkit.release if toolkit and cuda else None,
            is_toolkit_from_wheels=bool(toolkit and toolkit.wheels),
            archs=asked,
            libraries=libraries,
            python_packages=python_packages,
            toolkit_libraries=manifest.cuda.libraries if manifest.cuda else (),
            torch=torch if extension.builds_with_torch else None,
        )
        with blaming(place):
            build = recipe_for(package.name).plan(subject)

    if toolkit and not toolkit.has_compiler and build.archs is not None:
        if build.kernels or subject.has_kernels:
            other_way = f"write cuda = false in [python.extensions.{package.name}]"
            conflict = toolkit.without_compiler(str(subject), other_way)
            raise refusal(place, conflict.cause, conflict.way_out)
        build = evolve(build, archs=None)
    if build.kernels and not build.archs:
        raise refusal(
            place,
            f"{package.name} has CUDA kernels, but no GPU arch is chosen for them",
            'Add archs = ["8.0", "9.0"] under [cuda], or build it without: cuda = false in'
            f" [python.extensions.{package.name}].",
        )
    if build.kernels and subject.torch and subject.torch.cuda is None:
        raise refusal(
            place,
            f"{package.name} has CUDA kernels, but torch {subject.torch.version} has no CUDA",
            "Require a torch that was built with CUDA.",
        )
    if build.kernels and (dropped := [str(a) for a in asked if str(a) not in (build.archs or ())]):
        console.warn(
            f"{subject} has no kernels for arch {', '.join(dropped)}, so it will not run there"
        )
    return _with_extension_settings(with_table(build, table, libraries), table)


def _with_extension_settings(build: Build, table: Extension) -> Build:
    if table.imports is None:
        imports = build.imports
    else:
        # An empty list turns the check off; any other adds to what the recipe demands.
        imports = (*(build.imports or ()), *table.imports) if table.imports else ()
    return evolve(
        build,
        config_settings=dict(sorted((build.config_settings | table.config_settings).items())),
        imports=imports,
        loads={} if table.imports == () else build.loads,
    )
