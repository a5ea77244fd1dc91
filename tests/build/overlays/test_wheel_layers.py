"""Layers that take a wheel's deflate streams as they are, against layers that do not."""

import hashlib
import os
import random
import shutil
import subprocess

import pytest

from support.layer_readers import READERS
from support.odd_wheels import DEFLATED, STORED, Member, wheel_of
from support.registries import registry

SEEDS = range(int(os.environ.get("TEST_SEEDS", "12")))
SITE = "/nix/python/lib/python3.12/site-packages"
# Around a tar block, the smallest stream that is copied, and a gzip member.
SIZES = (0, 1, 511, 512, 513, 65_535, 65_536, 65_537, 200_000, 1 << 20, (1 << 20) + 1)


def random_members(seed):
    chance, members = random.Random(seed), []
    for number in range(10):
        folders = [chance.choice(["a", "é 🚀", "long" * 30]) for _ in range(chance.randrange(4))]
        size = chance.choice(SIZES)
        pattern = chance.randbytes(chance.choice([1, 300, 70_000]))
        members.append(
            Member(
                "/".join([f"odd{seed}", *folders, f"{number}{'x' * chance.choice([0, 150])}.bin"]),
                (pattern * (size // len(pattern) + 1))[:size],
                method=chance.choice([STORED, DEFLATED, DEFLATED]),
                level=chance.choice([0, 1, 9]),
                is_zip64=chance.random() < 0.3,
                has_descriptor=chance.random() < 0.3,
                is_executable=chance.random() < 0.3,
            )
        )
    # The installer rewrites this one, so its stream must not be copied.
    script = b"#!python\n" + b"# padding\n" * 10_000
    return [*members, Member(f"odd{seed}-1.0.data/scripts/odd{seed}", script)]


def project_with(project, server, wheels):
    for name, members in wheels.items():
        index = server.add_to_index(name, f"{name}-1.0-py3-none-any.whl", wheel_of(name, members))
    return project.write(f"""
        name = "odd"
        python = {{ packages = {list(wheels)}, indexes = ["{index}"], exclude = ["pip"] }}
        [image]
        builder = "direct"
        devel = false
    """)


@pytest.fixture(scope="module")
def spliced(module_project, server):
    wheels = {f"odd{seed}": random_members(seed) for seed in SEEDS}
    project_with(module_project, server, wheels).build_image()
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


@pytest.fixture(scope="module")
def pushed(spliced, tmp_path_factory):
    with registry(tmp_path_factory.mktemp("pushed") / "registry") as host:
        spliced.nixgen("push", f"{host}/odd:latest")
        yield f"{host}/odd:latest"


@pytest.mark.parametrize("reader", READERS)
def test_other_programs_read_them(pushed, reader, tmp_path):
    root, scratch = tmp_path / "root", tmp_path / "scratch"
    root.mkdir()
    scratch.mkdir()
    reader(pushed, root, scratch)
    for seed in SEEDS:
        for member in random_members(seed)[:-1]:
            assert (root / SITE[1:] / member.name).read_bytes() == member.content
    shutil.rmtree(root)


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
