"""What a wheel's layer depends on, and the streamed image. dockerTools is a stand-in."""

import subprocess

import pytest

from support.containers import run_in
from support.full_image import stand_in_nixpkgs
from support.nixes import NIX_2_26
from support.packed_wheels import SURVEY, build_packed_wheels, layer_of


@pytest.fixture(scope="module")
def project_of_wheels(module_project, server, nixpkgs, tmp_path_factory):
    return build_packed_wheels(
        module_project, server, nixpkgs, tmp_path_factory.mktemp("libraries")
    )


def test_one_byte_that_docker_tools_alters_changes_the_layer(
    project_of_wheels, project, nixpkgs, tmp_path
):
    variant = project_of_wheels.copy_to(project.root)
    reading = 'b"!" + path.read_bytes()[1:] if path.name == "large" else path.read_bytes()'
    faulty = stand_in_nixpkgs(tmp_path / "faulty", reading)
    altered = variant.edit(nixpkgs, faulty).build_image(NIX_2_26)
    before = project_of_wheels.image.layers
    assert {name for name in before if altered.layers[name] != before[name]} == {layer_of("left")}
    large = "/nix/python/lib/python3.12/site-packages/left_libs/large"
    assert altered.files[large] != project_of_wheels.image.files[large]


def test_another_image_shares_a_wheels_layer(project_of_wheels, project):
    variant = project_of_wheels.copy_to(project.root)
    variant.edit('"packed"', '"other"\nsystem.packages = ["jq"]\nimage.builder = "direct"')
    variant.edit("[python]", '[python]\nconstraints = ["pip<26"]\nversion = "3.12.11"')
    other = variant.build_image(NIX_2_26).layers
    assert other["python"] != project_of_wheels.image.layers["python"]
    assert other[layer_of("left")] == project_of_wheels.image.layers[layer_of("left")]


def test_the_stream_is_a_whole_image_too(project_of_wheels, engine, tmp_path):
    project_of_wheels.nix_build(".#stream", "-o", tmp_path / "stream", nix=NIX_2_26)
    with subprocess.Popen([tmp_path / "stream"], stdout=subprocess.PIPE) as stream:
        subprocess.run([*engine.command, "load"], stdin=stream.stdout, check=True)
    assert run_in(engine, "packed:latest", "python", "-c", SURVEY).splitlines()[1] == "42"
    log = run_in(engine, "packed:latest", "sh", "-c", "python -v -c 'import both' 2>&1")
    assert "both.cpython-312.pyc matches" in log
