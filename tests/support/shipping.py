"""A fixture: a small image whose command shows its variables, folder, files and arguments."""

import pytest

from support.projects import Project

MANIFEST = """
    name = "ship"

    [image]
    builder = "direct"
    tag = "v1"
    workdir = "/work space"
    env = { GREETING = "it's a b" }
    entrypoint = ["bash", "-c", 'echo "$GREETING|$PWD|$(<note)|$*"', "-"]
    cmd = ["by default"]

    [image.files]
    "/work space/note" = "note"
    "/etc/os-release" = { text = "ID=mine" }
"""
SAYS = "it's a b|/work space|first|"


@pytest.fixture(scope="module")
def ship(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("ship") / "a:b c").write(MANIFEST, {"note": "first"})
    project.nixgen("lock")
    project.nixgen("build")
    return project
