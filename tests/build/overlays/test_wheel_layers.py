"""Layers that take a wheel's deflate streams as they are, against layers that do not."""

import hashlib
import subprocess

import pytest

from support.odd_wheels import DEFLATED, STORED, Member
from support.random_wheels import SEEDS, SITE, project_with, random_members, with_random_wheels


@pytest.fixture(scope="module")
def spliced(module_project, server):
    with_random_wheels(module_project, server).build_image()
    return module_project


def wheel_layers(image):
    return {name: image.blob(blob) for name, blob in image.layers.items() if "wheels" in name}


def test_they_unpack_to_the_tar_of_a_plain_layer(spliced, tmp_path):
    plain = spliced.copy_to(tmp_path).edit("[image]", '[image]\ncompression = "zstd"').build_image()
    diff_ids = dict(
        zip(spliced.image.layers, spliced.image.document["rootfs"]["diff_ids"], strict=True)
    )
    assert wheel_layers(plain).keys() == wheel_layers(spliced.image).keys() != set()
    for name, blob in wheel_layers(spliced.image).items():
        tar = subprocess.check_output(["gzip", "-dc"], input=blob.read_bytes())
        assert tar == subprocess.check_output(["zstd", "-dcf", wheel_layers(plain)[name]])
        assert f"sha256:{hashlib.sha256(tar).hexdigest()}" == diff_ids[name]


def test_every_member_arrives_and_large_streams_are_copied(spliced):
    files = spliced.image.files
    blobs = b"".join(blob.read_bytes() for blob in wheel_layers(spliced.image).values())
    copied = 0
    for seed in SEEDS:
        *members, script = random_members(seed)
        for member in members:
            _, mode, _, _, content = files[f"{SITE}/{member.name}"]
            assert content == hashlib.sha256(member.content).hexdigest()
            assert mode == (0o755 if member.is_executable else 0o644)
            if member.method == DEFLATED and len(member.content) >= 65_536:
                assert member.stored in blobs
                copied += 1
        rewritten = script.content.replace(b"python", b"/nix/python/bin/python3")
        assert files[f"/nix/python/bin/odd{seed}"][-1] == hashlib.sha256(rewritten).hexdigest()
    assert copied > len(SEEDS)


@pytest.mark.parametrize(
    ("lie", "said"),
    [
        ({"crc_error": 1}, "stated CRC"),
        ({"crc_error": 1, "method": STORED}, "stated CRC"),
        ({"size_error": 1}, "stated size"),
        ({"size_error": -1}, "stated size"),
        ({"trailing": b"hidden"}, "stated compressed size"),
    ],
)
def test_a_wheel_that_lies_is_refused(spliced, project, server, lie, said):
    name = f"liar{hashlib.sha256(repr(lie).encode()).hexdigest()[:6]}"
    wheels = {name: [Member("liar/data", b"truth" * 20_000, **lie)]}
    project_with(spliced.copy_to(project.root), server, wheels).nixgen("lock")
    errors = project.nixgen("build", status=1).stderr
    assert f"{name}-1.0-py3-none-any.whl cannot be installed: its member liar/data" in errors
    assert said in errors
