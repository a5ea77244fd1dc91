"""Asks each library's recipe what it adds to the image besides its own files."""

from attrs import evolve

from nixgen.lock.model import LibrarySetup, Packages, by_precedence
from nixgen.manifest.model import Manifest
from nixgen.recipes.libraries import library_recipe
from nixgen.recipes.libraries.base import Installed
from nixgen.stack import archs


def plan_setup(manifest: Manifest, packages: Packages) -> dict[str, LibrarySetup]:
    names = by_precedence(manifest.library_tables)
    planned = {name: _setup_of(name, manifest, packages) for name in names}
    return {name: setup for name, setup in planned.items() if setup != LibrarySetup()}


def _setup_of(name: str, manifest: Manifest, packages: Packages) -> LibrarySetup:
    recipe, table = library_recipe(name), manifest.library_tables[name]
    setup = LibrarySetup(
        config_files=dict(sorted(recipe.config_files(table).items())),
        host_variables=dict(sorted(recipe.host_variables(table).items())),
    )
    library = packages.libraries.get(name)
    if library is None:
        return setup
    installed = Installed(
        version=library.version,
        from_conda=bool(library.conda),
        archs=archs.merged(manifest.cuda.archs) if manifest.cuda else None,
        beside=packages.libraries.keys() - {name},
    )
    return evolve(
        setup,
        variables=dict(sorted(recipe.variables(table, installed).items())),
        linked_at=recipe.linked_at,
        replaced_wheels=tuple(recipe.replaced_wheels(packages.python_packages)),
        selftest=recipe.selftest(table, installed),
    )
