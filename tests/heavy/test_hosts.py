"""An ordinary user installs nixgen from a wheel, locks and builds, on hosts unlike this one."""

import subprocess
import sys

import pytest

from support import hosts
from support.installation import uv
from support.projects import Project
from support.registries import registry

MANIFEST = """
    name = "portable"
    image.builder = "direct"
    [python]
    packages = ["docopt==0.6.2", "demanding"]
    indexes = [{{ url = "{index}", packages = ["demanding"] }}]
    extensions.local = {{ path = "local", patches = ["local.patch"] }}
"""
PATCH = "--- a/local.py\n+++ b/local.py\n@@ -1 +1 @@\n-print(0)\n+print(1)\n"


def demanding(name):
    """To say what it requires, it loads a wheel's C++ module and starts a wheel's program."""
    return {
        "pyproject.toml": '[build-system]\nrequires = ["setuptools", "greenlet", "ninja"]',
        "setup.py": f"""
            import shutil, subprocess, greenlet, setuptools
            subprocess.run([shutil.which("ninja"), "--version"], check=True)
            setuptools.setup(name="{name}", version="1", install_requires=["six"])
        """,
        f"{name}.py": "print(0)\n",
    }


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", folder, clone)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def unlocked(tmp_path_factory, server):
    """uv asks the backend of the sdist, and nixgen that of the local folder."""
    index = server.add_sdist("demanding", "1", demanding("demanding"))
    files = {f"local/{name}": text for name, text in demanding("local").items()}
    project = Project(tmp_path_factory.mktemp("unlocked"))
    return project.write(MANIFEST.format(index=index), files | {"local.patch": PATCH})


@pytest.fixture(scope="module")
def here(unlocked, module_project):
    project = unlocked.copy_to(module_project.root)
    project.build_image()
    return project


@pytest.fixture
def folder(tmp_path):
    """Each root takes over a gigabyte."""
    yield tmp_path
    subprocess.run(["rm", "-rf", *tmp_path.iterdir()], check=True)


def assert_builds_the_same(project, here):
    project.nixgen("lock")
    assert (project.root / "nixgen.lock").read_text() == (here.root / "nixgen.lock").read_text()
    assert project.nixgen("build").stdout.strip() == here.image.digest


@pytest.mark.parametrize("suite", ["bookworm", "trixie"])
def test_a_minimal_debian(suite, wheel, unlocked, here, folder):
    assert_builds_the_same(hosts.minimal_debian(suite, folder).install(wheel, unlocked), here)


def test_a_host_without_apt_or_the_usual_loader(wheel, unlocked, here, folder):
    host = hosts.like_nixos(folder)
    project = host.install(wheel, unlocked)
    assert host.run("venv/bin/uv", "--version", check=False).returncode == 127
    assert_builds_the_same(project, here)
    assert project.nixgen("run", "python", "-m", "local").stdout == "1\n"

    # Each of these runs a tool that nixgen downloads.
    for kind in ("sqsh", "docker-archive", "sif"):
        project.nixgen("export", "--format", kind, "-o", f"../image.{kind}")
        assert (host.home / f"image.{kind}").stat().st_size > 10**8
    with registry(folder / "registry") as address:
        assert here.image.digest in project.nixgen("push", f"{address}/portable").stdout

    (host.root / "lib64").mkdir()
    stub = ["gcc", "-static", "-xc", "-", "-o", host.root / "lib64/ld-linux-x86-64.so.2"]
    subprocess.run(stub, input=hosts.STUB_LOADER, text=True, check=True)
    host.run("rm", "-r", ".cache/nixgen", "project/nixgen.lock")
    project.nixgen("lock")
    assert project.lock == here.lock
