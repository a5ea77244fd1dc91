"""nixgen as users get it: installed outside the checkout, or through the repository's flake."""

import json
import subprocess
import sys

import pytest
from uv import find_uv_bin

from nixgen.manifest.local.files import copy_files
from support.nixes import NIX_2_26
from support.projects import REPOSITORY, Project, git


def uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", "--no-python-downloads", *arguments], check=True)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The working tree as one commit."""
    folder = tmp_path_factory.mktemp("clone")
    listed = git(REPOSITORY, "ls-files", "--cached", "--others", "--exclude-standard")
    copy_files(REPOSITORY, listed.splitlines(), folder)
    for step in (["init"], ["add", "."], ["commit", "--message=all"]):
        git(folder, *step)
    return folder


@pytest.fixture(scope="module")
def digest(module_project):
    return module_project.copy_example("quickstart").build_image().digest


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.heavy)])
def test_an_installed_nixgen_does_the_same_job(clone, digest, tmp_path, origin):
    requirement = f"git+file://{clone}"
    if origin == "wheel":
        uv("build", "--python", sys.executable, "--out-dir", tmp_path, clone)
        (requirement,) = tmp_path.glob("*.whl")
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "--python", tmp_path / "venv", requirement)

    project = Project(tmp_path / "project", [tmp_path / "venv/bin/nixgen"])
    project.nixgen("init")
    project.copy_example("quickstart").git("init")
    project.nixgen("lock")
    assert project.nixgen("build").stdout == f"{digest}\n"


@pytest.mark.parametrize("template", ["cuda", "pytorch"])
def test_each_starter_locks_and_evaluates(project, template):
    project.nixgen("init", "--template", template)
    project.nixgen("lock")
    assert project.store_path("default").endswith("-project-image")


def test_the_flakes_template_is_the_starter(clone, project):
    NIX_2_26.run("flake", "init", "--template", clone, cwd=project.root)
    starter = REPOSITORY / "nixgen/starters/cuda/nixgen.toml"
    assert (project.root / "nixgen.toml").read_bytes() == starter.read_bytes()


def test_the_flake_offers_the_builders(clone):
    names = NIX_2_26.run("eval", "--json", f"{clone}#lib", "--apply", "builtins.attrNames").stdout
    assert json.loads(names) == ["flakeOutputs", "makeScope"]


@pytest.mark.internet
def test_the_flakes_package_and_shell_work(clone, project, monkeypatch):
    monkeypatch.setenv(
        "NIX_CONFIG", "experimental-features = nix-command flakes\nbuild-users-group ="
    )
    project.write('name = "a"\nimage.builder = "direct"')
    NIX_2_26.run("run", clone, "--", "lock", cwd=project.root)
    NIX_2_26.run(
        "develop",
        clone,
        "--command",
        "python",
        "-m",
        "nixgen",
        "-C",
        project.root,
        "lock",
        "--check",
        cwd=clone,
    )
