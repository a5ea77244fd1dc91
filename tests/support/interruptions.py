"""A project with files of the user's own, which a stopped `lock` must leave alone."""

# So that no fork has to import them.
import nixgen.flake.render
import nixgen.flake.seed
import nixgen.resolve.project  # noqa: F401

MANIFEST = 'name = "a"\nimage.builder = "direct"\nimage.files."/src" = "."\n'
USERS = {"train.py": "mine", "nix/mine.nix": "{ }", ".notes.1.tmp": "mine too"}


def contents(project):
    return {path.relative_to(project.root): file[0] for path, file in project.snapshot().items()}
