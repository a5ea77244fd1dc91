"""What the first release wrote keeps its digest, and gets newer builders where it must."""

import subprocess

import pytest

from support.projects import REPOSITORY, Project

RELEASE = "e32bf9f"
MANIFEST = """
    name = "released"
    image.files."/src" = { path = ".", exclude = ["*.log", "docs/**"] }
"""
FILES = {"a.py": "", "logs/1.log": "", "docs/deep/a": "", "data/b.py": "", ".gitignore": "data"}


@pytest.fixture(scope="module")
def released(module_project, tmp_path_factory):
    """With its vendor folder beside it."""
    source = tmp_path_factory.mktemp("release")
    archive = subprocess.check_output(["git", "-C", REPOSITORY, "archive", RELEASE])
    subprocess.run(["tar", "-x", "-C", source, "nixgen", "overlays"], input=archive, check=True)
    project = Project(module_project.root / "work").write(MANIFEST, FILES)
    project.git("init")
    project.git("add", "--force", ".")
    for command in (["lock"], ["verify", "--record"], ["vendor", "../vendor"]):
        project.nixgen(*command, PYTHONPATH=source)
    assert not (project.root / "nix/builders/local-files.nix").exists()
    return project


def test_it_verifies_and_runs_before_and_after_a_lock(released, project):
    released.copy_to(project.root)
    for _ in range(2):
        project.nixgen("lock", "--check")
        assert project.nixgen("verify").stdout == f"{released.image.digest}\n"
        assert project.nixgen("run", "echo", "ran").stdout == "ran\n"
        assert project.nixgen("lock").stdout == "No pin changed\n"
    project.nix_build()
    assert project.image.digest == released.image.digest


def test_its_vendor_folder_builds(released):
    copy = Project(released.root.parent / "vendor/project")
    assert copy.nixgen("verify", "--vendor", "..").stdout == f"{released.image.digest}\n"


def test_builders_that_would_take_an_ignored_file_are_replaced(released, project):
    released.copy_to(project.root)
    (project.root / ".git").rename(project.root.parent / "history")
    locked = project.nixgen("lock")
    assert (locked.stdout, "the digest will change" in locked.stderr) == ("No pin changed\n", True)
    assert "/src/data/b.py" not in project.build_image().files
