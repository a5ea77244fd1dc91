"""A clone of this checkout, and nixgen installed from it."""

import subprocess
import sys

import pytest
from uv import find_uv_bin

from nixgen.manifest.local.files import copy_files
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


def quickstart_digest_with(requirement, tmp_path):
    """Installs nixgen from `requirement` in a new venv, and builds the quickstart with it."""
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "--python", tmp_path / "venv", requirement)

    project = Project(tmp_path / "installed", [tmp_path / "venv/bin/nixgen"])
    project.nixgen("init")
    project.copy_example("quickstart").git("init")
    project.nixgen("lock")
    return project.nixgen("build").stdout.removesuffix("\n")
