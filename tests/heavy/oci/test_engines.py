"""A load, a pull and a run in containerd and in Docker's engine."""

import os

import pytest

from nixgen.oci.tools import host_tool
from support import daemons, offline
from support.containers import LIMITS, output_of
from support.projects import Project
from support.registries import registry

MANIFEST = """
    name = "ship"

    [python]
    packages = ["six"]

    [image]
    builder = "direct"
    devel = false
    tag = "v1"
    user = { name = "trainer", uid = 1000 }
    workdir = "/work space"
    env = { GREETING = "it's a b" }
    entrypoint = ["bash", "-c", 'echo "$GREETING|$PWD|$(whoami)|$(python note.py)|$*"', "-"]
    cmd = ["by default"]
    files."/work space/note.py" = { text = "import six; print(six.PY3)" }
"""
SAYS = "it's a b|/work space|trainer|True|"


@pytest.fixture(scope="module", params=["gzip", "zstd"])
def ship(request, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("ship"))
    project.write(MANIFEST).edit("tag =", f'compression = "{request.param}"\ntag =').nixgen("lock")
    project.compression = request.param
    for kind in ("oci-archive", "docker-archive"):
        project.nixgen("export", "--format", kind, "-o", project.root.with_name(kind))
    host_tool("crane")
    return project


@pytest.fixture
def pushed(ship, tmp_path):
    """The image's name in a registry. The test goes on in a network that has only loopback."""
    with offline.only_loopback(), registry(tmp_path / "registry") as host:
        yield ship.nixgen("push", f"{host}/ship").stdout.strip()


@pytest.fixture(scope="module")
def docker_programs(tmp_path_factory):
    return daemons.unpack_docker(tmp_path_factory.mktemp("docker"))


@pytest.fixture
def docker(docker_programs, pushed, monkeypatch):
    with daemons.docker_engine(docker_programs) as address:
        monkeypatch.setenv("DOCKER_HOST", address)
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{docker_programs[-1]}")
        yield


def docker_run(*words):
    return output_of("docker", "run", "--rm", "--pull=never", "--network=none", *LIMITS, *words)


def docker_has_zstd():
    return int(output_of("docker", "version", "--format={{.Server.Version}}").split(".")[0]) >= 23


def test_docker_loads_it_and_its_archive(ship, docker):
    assert ship.nixgen("load", "--engine=docker").stdout == "ship:v1\n"
    assert docker_run("ship:v1") == f"{SAYS}by default"
    output_of("docker", "rmi", "ship:v1")
    # Of the two archives, the one that `load` has not used.
    other = {"gzip": "docker-archive", "zstd": "oci-archive"}[ship.compression]
    if other == "docker-archive" or docker_has_zstd():
        output_of("docker", "load", "--input", ship.root.with_name(other))
        assert docker_run("ship:v1", "from a file") == f"{SAYS}from a file"


def test_docker_pulls_it_by_its_digest(ship, docker, pushed):
    if ship.compression == "zstd" and not docker_has_zstd():
        pytest.skip("Docker before 23 has no zstd")
    output_of("docker", "pull", pushed)
    assert docker_run(pushed, "pulled") == f"{SAYS}pulled"


def ctr_run(ctr, name, fifos):
    own = [f"--fifo-dir={fifos}", f"--cgroup=nixgen-test-{os.getpid()}"]
    return output_of(*ctr, "run", "--rm", *own, name, "ship")


def test_containerd_pulls_it_by_its_digest(pushed, tmp_path):
    with daemons.containerd() as ctr:
        output_of(*ctr, "images", "pull", "--plain-http", pushed)
        assert ctr_run(ctr, pushed, tmp_path) == f"{SAYS}by default"


@pytest.mark.parametrize("kind", ["oci-archive", "docker-archive"])
def test_containerd_imports_an_archive_under_the_name_that_kubernetes_asks_for(
    ship, tmp_path, kind
):
    with daemons.containerd() as ctr:
        output_of(*ctr, "images", "import", ship.root.with_name(kind))
        listed = output_of(*ctr, "images", "list")
        assert (ship.image.digest in listed) == (kind == "oci-archive")
        assert ctr_run(ctr, "docker.io/library/ship:v1", tmp_path) == f"{SAYS}by default", listed
