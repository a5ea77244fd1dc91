"""A lock that `nixgen lock` did not write as it stands, or whose inputs were only touched."""

import pytest

MANIFEST = """
    name = "a"
    image.builder = "direct"
    [python]
    requirements = ["r.txt"]
    overrides = ["idna<9"]
"""


@pytest.fixture(scope="module")
def original(module_project):
    module_project.write(MANIFEST, {"r.txt": "idna\n"}).nixgen("lock")
    return module_project


@pytest.mark.parametrize("has_state", [True, False])
def test_merged_inputs_that_the_pins_do_not_meet_are_resolved_again(original, project, has_state):
    original.copy_to(project.root).edit("idna<9", "idna<3").edit("idna<9", "idna<3", "nixgen.lock")
    if not has_state:
        (project.root / "nix/state.json").unlink()
    assert "idna<3, but the lock has idna 3" in project.nixgen("lock", "--check", status=1).stderr
    project.nixgen("lock")
    assert project.versions["idna"].startswith("2.")
    project.nixgen("lock", "--check")


def test_check_fails_on_a_comment_that_stops_a_plain_nix_build(original, project):
    image = original.store_path("default")
    original.copy_to(project.root).edit("idna", "idna # why", "r.txt")
    assert "r.txt changed" in project.nix_build(check=False).stderr
    assert "r.txt changed" in project.nixgen("lock", "--check", status=1).stderr
    assert project.nixgen("lock", "--offline").stdout == "No pin changed\n"
    assert project.store_path("default") == image
