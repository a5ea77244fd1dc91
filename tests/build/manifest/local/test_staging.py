"""What `lock` adds to git's index, and the files that it waits for the user to add."""

import pytest

from support.local_files import MANIFEST, copied
from support.projects import Project


@pytest.mark.parametrize("with_git", [True, False])
def test_init_then_lock_then_nix_build_works(tmp_path, with_git):
    project = Project(tmp_path / "new")
    if with_git:
        project.git("init")
    project.nixgen("init", "--template", "minimal")
    assert project.build_image().config["WorkingDir"] == "/workspace"
    assert "exists already" in project.nixgen("init", status=2).stderr


def test_a_new_file_stops_every_command_until_it_is_added_or_left_out(project):
    files = {"src/a.py": "", "src/.env": "", "src/__pycache__/a.pyc": "", ".gitignore": ".env"}
    project.write(MANIFEST, files).git("init")
    assert copied(project.build_image()) == ["a.py"]

    project.write(files={"src/new.py": "", "src/.a.py.swp": ""})
    for command in (["lock"], ["build"], ["verify", "--record"], ["push", "127.0.0.1:9/a"]):
        errors = project.nixgen(*command, status=2).stderr
        assert 'nixgen.toml:3: image.files."/src": git does not track src/new.py, so' in errors
    assert not (project.root / "nixgen.sum").exists()
    project.nixgen("run", "true")

    project.git("add", "src/new.py")
    project.nixgen("build")
    assert copied(project.image) == ["a.py", "new.py"]


def test_the_first_lock_stages_no_leftover_and_works_in_a_hook(project):
    project.write(MANIFEST, {"src/a.py": "", "src/a.py~": "", "src/old.sif": ""}).git("init")
    hook = project.root / ".git/hooks/pre-commit"
    hook.write_text(f"#!/bin/sh\nexec {' '.join(project.command)} lock")
    hook.chmod(0o755)
    project.git("add", "nixgen.toml")
    project.git("commit", "--all", "--message=all")
    assert project.git("ls-tree", "-r", "--name-only", "HEAD", "src") == "src/a.py"


def test_git_stash_works_after_the_first_lock(project):
    project.write(files={"README": ""}).git("init")
    project.git("add", "README")
    project.git("commit", "--message=first")
    project.write(MANIFEST, {"src/a.py": "mine"}).nixgen("lock")
    project.git("stash")
    project.git("stash", "pop")
    assert copied(project.build_image()) == ["a.py"]


def test_nixgen_builds_where_git_ignores_the_generated_files(project, tmp_path):
    project.write(MANIFEST, {"src/a.py": "", ".gitignore": "/nix/\n/flake.*\n"}).git("init")
    project.nixgen("lock")
    assert "flake.nix" not in project.git("ls-files")
    assert (
        Project(tmp_path).nixgen("-C", project.root, "build").stdout == f"{project.image.digest}\n"
    )
