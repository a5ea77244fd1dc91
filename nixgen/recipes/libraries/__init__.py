"""One file for each library that nixgen knows. Adding the file is all that it takes."""

from nixgen.recipes.base import recipes_in
from nixgen.recipes.libraries.base import LibraryRecipe
from nixgen.recipes.libraries.native import NativeRecipe
from nixgen.recipes.tables import LibraryTable


def library_recipes() -> dict[str, type[LibraryRecipe]]:
    return recipes_in(__name__, LibraryRecipe)


def library_recipe(name: str) -> LibraryRecipe:
    return library_recipes().get(name, NativeRecipe)()


def library_tables() -> dict[str, type[LibraryTable]]:
    """The classes of the top-level tables that recipes add to the manifest."""
    return {name: recipe.table for name, recipe in library_recipes().items() if recipe.table}
