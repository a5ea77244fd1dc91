"""An image with Python through both packers, and against the host. dockerTools is a stand-in."""

import random
import subprocess
import zlib

import pytest

from support.containers import run_in
from support.full_image import stand_in_nixpkgs
from support.nixes import NIX_2_26
from support.odd_wheels import Member, wheel_of

LARGE = random.Random(0).randbytes(1000) * 200
NEWER_NIX = {"NIXGEN_NIX": NIX_2_26.program}

# What Python makes of its prefix, with the prefix's own name taken out.
SURVEY = """
import ctypes, hashlib, os, pathlib, subprocess, sys
import both, space.left, space.right
print(both.OWNER, len(space.__path__))
print(ctypes.CDLL(os.path.dirname(space.right.__file__) + "/libuser.so").twice())
print(subprocess.check_output([sys.prefix + "/bin/greet"], text=True).strip() == sys.prefix)
for folder, _, names in sorted(os.walk(sys.prefix, followlinks=True)):
    for file in sorted(pathlib.Path(folder, name) for name in names):
        inner = str(file.relative_to(sys.prefix))
        is_own = inner.startswith(("bin/", "share/nixgen/"))
        if inner != "share/nixgen/packages.json":
            print(inner, is_own or not file.exists() or hashlib.md5(file.read_bytes()).hexdigest())
"""


def library(folder, name, code, *flags):
    command = [
        "gcc",
        "-shared",
        "-fPIC",
        "-nostdlib",
        "-xc",
        "-",
        "-o",
        name,
        f"-Wl,-soname,{name}",
    ]
    subprocess.run([*command, *flags], input=code.encode(), cwd=folder, check=True)
    return (folder / name).read_bytes()


def layer_of(name):
    return f"wheels-{zlib.crc32(name.encode()) % 16:02}"


@pytest.fixture(scope="module")
def project_of_wheels(module_project, server, nixpkgs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")
    base = library(folder, "libbase.so", "int value(void) { return 21; }")
    user = library(
        folder,
        "libuser.so",
        "int value(void); int twice(void) { return 2 * value(); }",
        *("-L.", "-lbase", "-Wl,-rpath,$ORIGIN/../left_libs"),
    )
    wheels = {
        "left": {"space/left.py": b"", "left_libs/libbase.so": base, "left_libs/large": LARGE},
        "right": {
            "space/right.py": b"",
            "space/libuser.so": user,
            "right-1.0.data/scripts/greet": b"#!python\nimport sys; print(sys.prefix)",
            "right-1.0.data/scripts/python3": b"#!/bin/false",
            "right-1.0.data/headers/right.h": b"",
        },
    }
    for name, files in wheels.items():
        files["both.py"] = f"OWNER = '{name[0]}'".encode()
        wheel = wheel_of(name, [Member(*item) for item in files.items()])
        index = server.add_to_index(name, f"{name}-1.0-py3-none-any.whl", wheel)
    server.add_wheel("extra", "1.0", files={"extra.py": ""})
    # The order of the layers alone would let the other one win.
    winner = min(wheels, key=layer_of)
    module_project.write(f"""
        name = "packed"
        nix.nixpkgs = "{nixpkgs}"
        image.devel = false
        [python]
        packages = ["left", "right"]
        prefer = ["{winner}"]
        indexes = ["{index}"]
    """)
    module_project.build_image(NIX_2_26)
    return module_project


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


def test_one_byte_that_docker_tools_alters_changes_the_layer(
    project_of_wheels, variant, nixpkgs, tmp_path
):
    reading = 'b"!" + path.read_bytes()[1:] if path.name == "large" else path.read_bytes()'
    faulty = stand_in_nixpkgs(tmp_path / "faulty", reading)
    altered = variant.edit(nixpkgs, faulty).build_image(NIX_2_26)
    before = project_of_wheels.image.layers
    assert {name for name in before if altered.layers[name] != before[name]} == {layer_of("left")}
    large = "/nix/python/lib/python3.12/site-packages/left_libs/large"
    assert altered.files[large] != project_of_wheels.image.files[large]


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


def test_another_image_shares_a_wheels_layer(project_of_wheels, variant):
    variant.edit('"packed"', '"other"\nsystem.packages = ["jq"]\nimage.builder = "direct"')
    variant.edit("[python]", '[python]\nconstraints = ["pip<26"]\nversion = "3.12.11"')
    other = variant.build_image(NIX_2_26).layers
    assert other["python"] != project_of_wheels.image.layers["python"]
    assert other[layer_of("left")] == project_of_wheels.image.layers[layer_of("left")]


def test_the_hosts_environment_is_the_images(project_of_wheels, variant, podman):
    in_image = podman.run(project_of_wheels.image, "python", "-c", SURVEY)
    winner = min(["left", "right"], key=layer_of)
    assert in_image.splitlines()[:3] == [f"{winner[0]} 1", "42", "True"]
    assert variant.nixgen("run", "python", "-c", SURVEY).stdout.strip() == in_image


def test_the_stream_is_a_whole_image_too(project_of_wheels, engine, tmp_path):
    project_of_wheels.nix_build(".#stream", "-o", tmp_path / "stream", nix=NIX_2_26)
    with subprocess.Popen([tmp_path / "stream"], stdout=subprocess.PIPE) as stream:
        subprocess.run([*engine.command, "load"], stdin=stream.stdout, check=True)
    assert run_in(engine, "packed:latest", "python", "-c", SURVEY).splitlines()[1] == "42"
    log = run_in(engine, "packed:latest", "sh", "-c", "python -v -c 'import both' 2>&1")
    assert "both.cpython-312.pyc matches" in log
