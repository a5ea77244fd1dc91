"""NCCL from its real source, pinned by commit. The whole of it takes about a CPU hour."""

import re
import subprocess

import pytest

from nixgen.net.download import download
from support.nixes import rebuild_sandboxed

SOURCE = "mirror://debian/pool/contrib/n/nvidia-nccl/nvidia-nccl_2.29.7-1.orig.tar.gz"
MANIFEST = """
    name = "pinned-nccl"
    cuda = {{ version = "12.8", archs = ["9.0"] }}
    image = {{ builder = "direct", devel = false }}
    {more}
    [nccl]
    git = "{url}"
    rev = "{commit}"
"""


@pytest.fixture(scope="module")
def repository(server):
    folder = server.folder / "nccl.git"
    folder.mkdir()
    subprocess.run(
        ["tar", "-C", folder, "--strip-components=1", "-xf", download(SOURCE)], check=True
    )
    url, commit = server.commit("nccl", {})
    return {"url": url, "commit": commit}


def test_a_cut_down_nccl_has_the_same_bytes_with_and_without_a_sandbox(project, repository):
    flags = '    make-flags = ["ONLY_FUNCS=AllReduce Sum (f32|f8e4m3) RING SIMPLE"]'
    project.write(MANIFEST.format(more="", **repository) + flags).nixgen("lock")
    project.nix_build(".#nccl")
    assert "f8e4m3" in project.nixgen("log", "nccl").stdout
    rebuild_sandboxed(project, "nccl")


def test_torch_maps_the_whole_pinned_nccl_and_no_other(project, repository, podman):
    python = 'python = { version = "3.12", packages = ["torch==2.8.0"] }'
    image = project.write(MANIFEST.format(more=python, **repository)).build_image()
    assert project.lock["libraries"]["nccl"]["version"] == "2.29.7"
    library = f"{project.store_path('nccl')}/lib/libnccl.so.2.29.7"

    script = "import torch; print(open('/proc/self/maps').read())"
    assert set(re.findall(r"\S*libnccl\S*", podman.run(image, "python", "-c", script))) == {library}
    assert f"loads NCCL 2.29.7 from {library}" in podman.run(image, "nixgen-selftest", "--no-gpu")
    assert podman.run(image, "grep", "-aoE", "NCCL git version [A-Z]+ [0-9a-f]+", library).endswith(
        repository["commit"][:12]
    )
    copies = [p for p, facts in image.files.items() if "/libnccl.so" in p and facts[0] == b"0"]
    assert copies == [library]
