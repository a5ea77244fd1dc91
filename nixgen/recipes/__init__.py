"""One file for each package that needs more than the defaults. Nothing else has to list it."""

import importlib
import pkgutil
from functools import cache

from packaging.utils import canonicalize_name

from nixgen.recipes.base import Recipe


def recipe_for(name: str) -> Recipe:
    return _recipes().get(canonicalize_name(name), Recipe)()


def names_with_features() -> list[str]:
    return sorted(name for name, recipe in _recipes().items() if recipe.has_features)


@cache
def _recipes() -> dict[str, type[Recipe]]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return {recipe.name: recipe for recipe in Recipe.__subclasses__() if recipe.name}
