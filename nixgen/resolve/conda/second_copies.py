"""Finds the conda packages that would put a second copy of a library in the image."""

from collections.abc import Iterator, Sequence

from nixgen.errors import Problem
from nixgen.host import console
from nixgen.lock.model import CondaPackage, Library, Prefix
from nixgen.lock.roles import TRAITS, PrefixId, Role
from nixgen.recipes.libraries import library_recipe
from nixgen.resolve.conda.wanted import Stack


def second_copies(prefixes: Sequence[Prefix], stack: Stack) -> Iterator[Problem]:
    """Which copy of a library a process got would depend on what it loaded first."""
    for name, library in stack.libraries.items():
        for prefix, copy in _other_copies(library, prefixes):
            culprit = prefix.owner.name if prefix.owner else TRAITS[prefix.role].purpose
            second = f"a second {name}, conda-forge's {copy.version}"
            if stack.manifest.bypasses_recipe(name):
                # A [native] table makes no claim on the packages that do not name it.
                console.warn(
                    f"{culprit} brings {second}, and a process gets the one that it loads first."
                    f" To have only one, write [{name}] in place of [native.{name}]."
                )
                continue
            is_for_python = prefix.role is Role.PYTHON_CONDA
            other = "take it from PyPI" if is_for_python else "build that one in a [native] table"
            yield Problem(
                stack.manifest.keys_of(name),
                f"{culprit} would bring {second}",
                f"Remove the package that needs it, or {other}.",
            )


def _other_copies(
    library: Library, prefixes: Sequence[Prefix]
) -> Iterator[tuple[Prefix, CondaPackage]]:
    own = PrefixId(Role.LIBRARY, library.as_owner)
    names = library_recipe(library.name).conda_names
    pinned = [package for prefix in prefixes if prefix.id == own for package in prefix.packages]
    for prefix in (prefix for prefix in prefixes if prefix.role is not Role.BUILD):
        if copies := [p for p in prefix.packages if p.name in names and p not in pinned]:
            yield prefix, copies[0]
