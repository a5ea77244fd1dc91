"""What a plain `nix build` notices of changes to a uv workspace."""

import json

from nixgen.lock.state import state_file
from nixgen.manifest.project import load_project
from support.nixes import NIX_2_8
from support.projects import REPOSITORY
from support.uv_projects import manifest_for, package, uv


def test_new_members_and_versions_make_the_lock_stale(project):
    workspace = {"members": ["pk/*", "deep/**/c++[0-9]"], "exclude": ["pk/no?"]}
    files = package(".", "app", workspace=workspace) | package("pk/a", "a")
    project.write(manifest_for(), files | package("pk/b", "b") | {"nixgen.lock": ""})
    uv(project, "lock")
    state = state_file([load_project(project.root)], b"", b"", {}, {"default": {}})
    new = ["deep/c++1", "deep/x/y/c++2", "pk/c"]
    for folder in (*new, "pk/not", "pk/.hidden", "pk/a/inner", "deep/c++x"):
        project.write(files=package(folder, "new"))
    project.write(files={"state.json": state.decode(), "pk/empty/notes": ""})
    project.write(files=package("pk/a", "a", version="2") | package("pk/b", "b", offline=True))
    arguments = "{ root = ./.; state = builtins.fromJSON (builtins.readFile ./state.json); }"
    expression = f"import {REPOSITORY}/nixgen/overlays/stale.nix {arguments}"
    result = NIX_2_8.run("eval", "--impure", "--json", "--expr", expression, cwd=project.root)
    expected = {f"{folder}/pyproject.toml" for folder in (*new, "pk/a")}
    assert set(json.loads(result.stdout)) == expected
