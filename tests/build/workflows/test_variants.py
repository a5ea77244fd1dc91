"""Variants from the manifest to their images: what they share, and what each has alone."""

import json

import pytest

from support.nixes import NIX_2_8
from support.variants import EXPECTED, FOUND, image_of, with_variants


@pytest.fixture(scope="module")
def family(module_project, server):
    with_variants(module_project, server).git("init")
    said = module_project.nixgen("lock").stdout
    assert "Locked the variant dev: " in said and said.endswith("compile mine, probe (in dev)\n")
    return module_project


def image_paths(project):
    function = "builtins.mapAttrs (_: outputs: outputs.default.outPath)"
    listed = NIX_2_8.run("eval", "--json", ".#variants", "--apply", function, cwd=project.root)
    return json.loads(listed.stdout)


def test_the_images_share_every_layer_that_has_the_same_packages(family):
    digests = {name: family.nixgen("build", "--variant", name).stdout for name in EXPECTED}
    assert digests == {name: f"{image_of(family, name).digest}\n" for name in EXPECTED}
    assert image_paths(family) == {name: str(image_of(family, name).folder) for name in EXPECTED}
    assert family.store_path("image-dev") == str(image_of(family, "dev").folder)

    default, dev, serve = (image_of(family, name).layers for name in EXPECTED)
    own = {"remainder", "root", "python-links", "files", "record"}
    common = [layer for layer in default.items() if layer[0] not in own]
    assert {"python", "python-prefix", "python-torch", "python-mine"} <= dict(common).keys()
    assert list(dev.items())[: len(common)] == common
    lacking = [name for name, digest in common if serve.get(name) != digest]
    assert lacking[0] == "toolchain" and [name[:7] for name in lacking[1:]] == ["wheels-"]


def test_each_runs_in_its_own_environment_also_once_that_is_remembered(family):
    for name in ("dev", "serve", "dev"):
        found = family.nixgen("run", "--variant", name, "python", "-Pc", FOUND).stdout
        assert found == f"{EXPECTED[name]}\n"


def test_changing_or_removing_a_variant_moves_no_other_image(family, project):
    before = image_paths(family)
    family.copy_to(project.root).edit('"notebook"', '"plugin0"')
    assert "notebook" in project.nixgen("lock", "--check", status=1).stderr
    said = project.nixgen("lock").stdout
    assert "Removed notebook 2.8.0 (in dev)\n" in said and "compile" not in said
    after = image_paths(project)
    assert [name for name in before if before[name] != after[name]] == ["dev"]

    manifest = (project.root / "nixgen.toml").read_text()
    project.write(manifest.partition("[variants")[0])
    assert "the variant dev was removed" in project.nixgen("lock", "--check", status=1).stderr
    assert project.nixgen("lock").stdout == "Removed the variant dev\nRemoved the variant serve\n"
    assert project.store_path("default") == before["default"]
    assert not (project.root / "nix/overlays/variants").exists()
