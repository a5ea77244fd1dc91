"""One file for each library that has a table of its own. Nothing else has to list it."""

from nixgen.recipes.base import recipes_in
from nixgen.recipes.libraries.base import LibraryRecipe
from nixgen.recipes.libraries.native import NativeRecipe


def library_recipe(name: str) -> LibraryRecipe:
    kind: type[LibraryRecipe] = recipes_in(__name__, LibraryRecipe).get(name, NativeRecipe)
    return kind()
