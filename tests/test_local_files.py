"""Which of the user's files reach the image, with and without git."""

import pytest

from support.nixes import NIX_2_26
from support.projects import Project

MANIFEST = """
    name = "local"
    [image.files]
    "/src" = "src"
"""


def copied(image, folder="/src"):
    return sorted(p.removeprefix(f"{folder}/") for p in image.files if p.startswith(f"{folder}/"))


@pytest.mark.parametrize("with_git", [True, False])
def test_init_then_lock_then_nix_build_works(project, with_git):
    if with_git:
        project.git("init")
    project.nixgen("init", "--template", "minimal")
    assert project.build_image().config["WorkingDir"] == "/workspace"
    assert "exists already" in project.nixgen("init", status=2).stderr


def test_git_decides_what_is_copied_and_untracked_files_are_named(project):
    files = {"src/a.py": "", "src/.env": "", "src/__pycache__/a.pyc": "", ".gitignore": ".env"}
    project.write(MANIFEST, files).git("init")
    assert copied(project.build_image()) == ["a.py"]
    assert project.git("diff", "--cached", "--name-only") == ""
    digest = project.image.digest

    project.write(files={"src/new.py": ""})
    assert "git does not track src/new.py" in project.nixgen("lock").stderr
    built = project.nixgen("build")
    assert "git does not track src/new.py" in built.stderr
    assert built.stdout == f"{digest}\n"

    project.git("add", "src/new.py")
    project.nixgen("build")
    assert copied(project.image) == ["a.py", "new.py"]


def test_a_clone_builds_with_nix_alone_to_the_digest_of_a_plain_folder(project, tmp_path):
    project.write(
        MANIFEST.replace('"src"', '"."'), {"a b/ü.txt": "text", "b/__pycache__/x.pyc": ""}
    )
    plain = project.build_image()
    assert copied(plain) == ["a b", "a b/ü.txt"]

    project.git("init")
    project.nixgen("lock")
    project.git("commit", "--all", "--message=all")
    project.git("clone", ".", tmp_path / "clone")
    clone = Project(tmp_path / "clone")
    clone.nix_build(nix=NIX_2_26)
    assert clone.image.digest == plain.digest


def test_nixgen_builds_where_git_ignores_the_generated_files(project, tmp_path):
    project.write(MANIFEST, {"src/a.py": "", ".gitignore": "/nix/\n/flake.*\n"}).git("init")
    project.nixgen("lock")
    assert "flake.nix" not in project.git("ls-files")
    assert (
        Project(tmp_path).nixgen("-C", project.root, "build").stdout == f"{project.image.digest}\n"
    )


def test_a_path_that_git_ignores_is_refused(project):
    project.write(MANIFEST, {"src/a.py": "", ".gitignore": "src"}).git("init")
    assert "nixgen.toml:3: image.files" in project.nixgen("lock", status=2).stderr


def test_patterns_and_line_ends_in_git_do_not_break_a_clone(project, tmp_path):
    project.write('name = "a"', {".gitignore": "*.lock\n*.xz\n*.json"}).git("init")
    digest = project.build_image().digest
    project.git("commit", "--all", "--message=all")
    project.git("clone", "--config=core.autocrlf=true", ".", tmp_path / "clone")
    clone = Project(tmp_path / "clone")
    assert b"\r\n" in (clone.root / "nixgen.lock").read_bytes()
    assert clone.build_image().digest == digest
    assert clone.git("status", "--porcelain", "--untracked-files=no") == ""


def test_names_that_resemble_nixgens_are_the_users(project):
    files = {"result-plots/a.svg": "", "nix/shell.nix": "", "a/flake.nix": ""}
    image = project.write(MANIFEST.replace('"src"', '"."'), files).build_image()
    assert copied(image) == sorted([*files, "a", "nix", "result-plots"])
    assert project.nixgen("build").stdout == f"{image.digest}\n"


def test_an_overlay_may_import_any_file_of_the_project(project):
    files = {"mine/a.nix": "import ../common.nix", "common.nix": "final: prev: { }"}
    project.write('name = "a"\nnix.overlays = ["mine/a.nix"]', files).nixgen("lock")
    assert project.nixgen("build").stdout.startswith("sha256:")
