"""The examples' flakes, as each Nix release evaluates them."""

import json

import pytest

from support.examples import with_offline_flake
from support.nixes import RELEASES

each_release = pytest.mark.parametrize("nix", RELEASES.values(), ids=RELEASES)


@pytest.fixture(scope="module")
def quickstart(module_project):
    return with_offline_flake(module_project)


@pytest.fixture
def variant(quickstart, project):
    return quickstart.copy_to(project.root)


@pytest.mark.parametrize("example", ["quickstart", "pytorch", "multinode"])
def test_every_release_gives_one_derivation_and_no_warning(project, example, tmp_path):
    with_offline_flake(project, example)
    # In the shared store, Nix warns that the database is busy while another test writes to it.
    command = ("eval", "--offline", "--store", tmp_path / "store", ".#default.drvPath")
    results = [nix.run(*command, cwd=project.root) for nix in RELEASES.values()]
    assert len({result.stdout for result in results}) == 1
    assert [result.stderr for result in results if "warning" in result.stderr] == []


@each_release
def test_the_outputs_pass_nixs_own_check(quickstart, nix):
    nix.run("flake", "check", "--no-build", cwd=quickstart.root)


@each_release
def test_a_changed_manifest_stops_evaluation_and_a_comment_does_not(variant, nix):
    variant.edit("[cuda]", "[cuda] # why")
    nix.run("eval", ".#default.name", cwd=variant.root)
    variant.edit('"8.0", ', "")
    result = nix.run("eval", ".#default.name", cwd=variant.root, check=False)
    assert result.returncode == 1
    assert "Run `nixgen lock`" in result.stderr


@each_release
def test_the_flakes_overlay_adds_the_projects_packages(quickstart, nix):
    overlay = "overlay: builtins.mapAttrs (_: set: set.cuda.outPath) (overlay { } { })"
    added = nix.run("eval", "--json", ".#overlays.default", "--apply", overlay, cwd=quickstart.root)
    assert json.loads(added.stdout) == {"nixgen": quickstart.store_path("cuda")}


def test_an_overlay_of_the_users_rebuilds_what_depends_on_its_change(quickstart, variant):
    overlay = 'final: prev: { cuda = prev.cuda.override { omit = [ "share" ]; }; }'
    variant.write(files={"mine.nix": overlay}).edit(
        "[image]", '[nix]\noverlays = ["mine.nix"]\n[image]'
    )
    variant.nixgen("lock", "--offline")
    assert variant.store_path("cuda") != quickstart.store_path("cuda")
    assert variant.store_path("saxpy") != quickstart.store_path("saxpy")
