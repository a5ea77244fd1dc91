"""Other programs unpack the layers that take a wheel's deflate streams as they are."""

import shutil

import pytest

from support.layer_readers import READERS
from support.random_wheels import SEEDS, SITE, random_members, with_random_wheels
from support.registries import registry


@pytest.fixture(scope="module")
def pushed(module_project, server, tmp_path_factory):
    with_random_wheels(module_project, server).nixgen("lock")
    with registry(tmp_path_factory.mktemp("pushed") / "registry") as host:
        module_project.nixgen("push", f"{host}/odd:latest")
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
