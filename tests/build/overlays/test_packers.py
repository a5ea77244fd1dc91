"""An image with Python through both packers, and against the host. dockerTools is a stand-in."""

import pytest

from support.nixes import NIX_2_26
from support.packed_wheels import SURVEY, build_packed_wheels, layer_of

NEWER_NIX = {"NIXGEN_NIX": NIX_2_26.program}


@pytest.fixture(scope="module")
def project_of_wheels(module_project, server, nixpkgs, tmp_path_factory):
    return build_packed_wheels(
        module_project, server, nixpkgs, tmp_path_factory.mktemp("libraries")
    )


@pytest.fixture
def variant(project_of_wheels, project):
    return project_of_wheels.copy_to(project.root)


def was_packed_by_docker_tools(project):
    graph = NIX_2_26.run("path-info", "--derivation", "-r", project.image.folder, cwd=project.root)
    return "-stream-layer-" in graph.stdout


def test_with_auto_nix_takes_docker_tools_and_nixgen_the_direct_packer(project_of_wheels, variant):
    assert was_packed_by_docker_tools(project_of_wheels)
    assert variant.nixgen("build").stdout == f"{project_of_wheels.image.digest}\n"
    assert not was_packed_by_docker_tools(variant)


def test_a_named_builder_is_used_by_nixgen_too(project_of_wheels, variant):
    variant.edit("image.devel", 'image.builder = "dockerTools"\nimage.devel').nixgen("lock")
    built = variant.nixgen("build", "--", "--no-sandbox", **NEWER_NIX)
    assert built.stdout == f"{project_of_wheels.image.digest}\n"
    assert was_packed_by_docker_tools(variant)


@pytest.mark.parametrize("target", [".#default", ".#default.direct"])
def test_a_new_package_repacks_its_own_layer_and_joins_nothing(project_of_wheels, variant, target):
    variant.edit('"right"]\npre', '"right", "extra"]\npre').nixgen("lock", **NEWER_NIX)

    def derivations(project):
        graph = NIX_2_26.run("path-info", "--derivation", "-r", target, cwd=project.root)
        return set(graph.stdout.split())

    new = {path[44:-4] for path in derivations(variant) - derivations(project_of_wheels)}
    layers = {name for name in new if name.startswith("layer-") and "." not in name}
    assert layers == {f"layer-{name}" for name in (layer_of("extra"), "python-links", "record")}
    assert not new & {"python-env", "python-prefix", "packed-env", "packed-root.tar"}


def test_the_hosts_environment_is_the_images(project_of_wheels, variant, podman):
    in_image = podman.run(project_of_wheels.image, "python", "-c", SURVEY)
    winner = min(["left", "right"], key=layer_of)
    assert in_image.splitlines()[:3] == [f"{winner[0]} 1", "42", "True"]
    assert variant.nixgen("run", "python", "-c", SURVEY).stdout.strip() == in_image
