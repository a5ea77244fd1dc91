import os

import pytest

from nixgen.net import mirrors
from support.containers import Podman
from support.nixes import NIX_2_8
from support.projects import Project
from support.servers import FileServer

CLOSED_PORT = "http://127.0.0.1:9/"


def pytest_xdist_auto_num_workers(config):
    """Heavy tests run one at a time, for the sake of the disk."""
    return 2 if config.option.markexpr.startswith("not heavy") else 0


def pytest_collection_modifyitems(items):
    """The longest files first, so that neither worker is left alone with one at the end."""
    longest = (
        *("test_reproducibility.py", "test_quickstart.py", "test_python_packages.py"),
        *("test_local_files.py", "test_resolving.py", "test_secrets.py"),
    )
    items.sort(key=lambda item: item.path.name not in longest)


@pytest.fixture(scope="session", autouse=True)
def _isolated_environment(tmp_path_factory):
    """Keeps every default that would leave this machine, except the registries, on loopback."""
    home = tmp_path_factory.mktemp("home")
    (home / "gitconfig").write_text("[user]\nname = tests\nemail = tests@example.org\n")
    (home / "config.json").write_text("{}")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("NIXGEN_", "NP_"))]:
            patch.delenv(name)
        for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"):
            patch.delenv(name, raising=False)
        patch.setenv("NIXGEN_MIRROR_DEBIAN", mirrors.debian()[0])
        patch.setenv("NIXGEN_MIRROR_NIX_PORTABLE", CLOSED_PORT)
        # Too old for nixpkgs, so `builder = "auto"` never asks GitHub.
        patch.setenv("NIXGEN_NIX", str(NIX_2_8.program))
        patch.setenv(
            "NIX_CONFIG",
            "experimental-features = nix-command flakes\nsubstituters =\nflake-registry =\n"
            "build-users-group =\nmax-jobs = auto\nsandbox = false\n",
        )
        patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        patch.setenv("XDG_DATA_HOME", str(home / "data"))
        patch.setenv("DOCKER_CONFIG", str(home))
        patch.setenv("GIT_CONFIG_GLOBAL", str(home / "gitconfig"))
        yield


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture(scope="module")
def module_project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with FileServer(tmp_path_factory.mktemp("served")) as running:
        yield running


def _podman_scope(fixture_name, config):
    """The default tests' images share layers. The heavy ones' would fill the disk."""
    return "session" if config.option.markexpr.startswith("not heavy") else "module"


@pytest.fixture(scope=_podman_scope)
def podman(tmp_path_factory):
    engine = Podman(tmp_path_factory.mktemp("podman"))
    yield engine
    engine.forget_all()
