"""`nixgen init && nixgen lock && nix build` needs no edit in a project that uv has made."""

import pytest

from support.nixes import NIX_2_8, NIX_2_26
from support.uv_projects import uv

KINDS = {
    "application": ([["init", "--no-package"]], ["python", "main.py"], "Hello from project!"),
    "package": ([["init", "--package"]], ["project"], "Hello from project!"),
    "workspace": (
        [["init", "--package"], ["init", "--lib", "packages/common"], ["add", "packages/common"]],
        ["python", "-c", "import project, common; print(common.hello())"],
        "Hello from common!",
    ),
    "only members": (
        [["init", "--package", "packages/tool"]],
        ["tool"],
        "Hello from tool!",
    ),
}


@pytest.mark.parametrize(
    ("kind", "state"),
    [
        *((kind, "synced") for kind in KINDS),
        *((kind, "fresh") for kind in ("application", "package")),
        *((kind, "committed") for kind in ("application", "workspace")),
        ("package", "locked after a commit"),
        ("package", "outside git"),
    ],
)
def test_a_uv_project_builds_as_it_is(project, podman, kind, state):
    def commit():
        project.git("add", "--all")
        project.git("commit", "--message=all")

    steps, command, greeting = KINDS[kind]
    if kind == "only members":
        project.write(files={"pyproject.toml": 'tool.uv.workspace.members = ["packages/*"]'})
        project.git("init")
    for step in steps:
        uv(project, *step, *["--vcs=none"] * (state == "outside git"))
    if state == "locked after a commit":
        commit()
    if state != "fresh":
        uv(project, "sync") if kind == "only members" else uv(project, "add", "six")
    if state == "committed":
        commit()

    project.nixgen("init")
    project.nixgen("lock")
    project.nix_build(nix=NIX_2_26 if state == "committed" else NIX_2_8)
    assert podman.run(project.image, *command) == greeting
    assert ("six" in project.versions) == (state != "fresh" and kind != "only members")
    assert "cuda" not in project.lock
    assert not [name for name in project.image.files if "/.venv" in name]
