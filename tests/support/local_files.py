"""Projects that copy local files into the image, and their git repositories."""

from support.nixes import NIX_2_26
from support.projects import Project, git

MANIFEST = """
    name = "local"
    [image.files]
    "/src" = "src"
"""


def copied(image, folder="/src"):
    return sorted(p.removeprefix(f"{folder}/") for p in image.files if p.startswith(f"{folder}/"))


def of(entry):
    return MANIFEST.replace('"src"', entry)


def commit(folder):
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "commit", "--message=all")


def clone_of(project, folder, *options):
    project.git("-c", "protocol.file.allow=always", "clone", *options, ".", folder)
    return Project(folder)


def stops(project, *arguments, nix=NIX_2_26):
    result = project.nix_build(*arguments, nix=nix, check=False)
    assert result.returncode
    return result.stderr
