import os
from contextlib import nullcontext

import pytest

from nixgen.net import debian
from nixgen.net.mirrors import variable_for
from support import caches, offline
from support.nixes import NIX_2_8
from support.projects import REPOSITORY, Project
from support.servers import FileServer

# Modules with fixtures that tests of several tiers use.
pytest_plugins = [
    "support.containers",
    "support.debian_archives",
    "support.full_image",
    "support.installation",
    "support.logins",
    "support.many_packages",
    "support.prebuilt",
    "support.shipping",
    "support.slurm",
    "support.small_image",
]

CLOSED_PORT = "http://127.0.0.1:9/"
OFFLINE_TIERS = ("unit", "eval")

Project.may_fork = True


def tier_of(path):
    return path.relative_to(REPOSITORY / "tests").parts[0]


def pytest_xdist_auto_num_workers(config):
    """Heavy tests run one at a time, for the sake of the disk."""
    return 2 if config.option.markexpr.startswith("not heavy") else 0


def pytest_itemcollected(item):
    """`-m heavy` must not select a test that needs the internet."""
    if tier_of(item.path) == "heavy" and not item.get_closest_marker("internet"):
        item.add_marker("heavy")


def pytest_collection_modifyitems(items):
    """The longest files first and the quick tiers last, so that the workers end together."""
    longest = (
        *("test_reproducibility.py", "test_quickstart.py", "test_secrets.py"),
        *("test_python_packages.py", "test_extensions.py", "test_libraries.py"),
    )
    items.sort(
        key=lambda item: (tier_of(item.path) in OFFLINE_TIERS, item.path.name not in longest)
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Cuts the offline tiers off from the network, their fixtures included."""
    with offline.only_loopback() if tier_of(item.path) in OFFLINE_TIERS else nullcontext():
        return (yield)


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
        for name in debian.NAMES:
            patch.setenv(variable_for(name), next(iter(debian.apt_mirrors(name)), CLOSED_PORT))
        patch.setenv("NIXGEN_MIRROR_GITHUB", CLOSED_PORT)
        patch.setenv("NIXGEN_MIRROR_NIX_PORTABLE", CLOSED_PORT)
        # Too old for nixpkgs, so `builder = "auto"` never asks GitHub.
        patch.setenv("NIXGEN_NIX", str(NIX_2_8.program))
        patch.setenv(
            "NIX_CONFIG",
            "experimental-features = nix-command flakes\nsubstituters =\nflake-registry =\n"
            "build-users-group =\nmax-jobs = auto\nsandbox = false\n",
        )
        patch.setenv("XDG_CACHE_HOME", str(caches.shared_between_workers(tmp_path_factory)))
        patch.setenv("XDG_DATA_HOME", str(home / "data"))
        # Without a file, Slurm's programs ask the DNS for a cluster.
        patch.setenv("SLURM_CONF", os.devnull)
        patch.setenv("DOCKER_CONFIG", str(home))
        patch.setenv("GIT_CONFIG_GLOBAL", str(home / "gitconfig"))
        yield


@pytest.fixture(scope="module", autouse=True)
def _offline_cache(request, tmp_path_factory):
    """So that the offline tiers cannot pass on something that another test has downloaded."""
    with pytest.MonkeyPatch.context() as patch:
        if tier_of(request.path) in OFFLINE_TIERS:
            patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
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


@pytest.fixture
def stranger(tmp_path):
    """A second server, for tests of what is sent to whom."""
    with FileServer(tmp_path / "other") as running:
        yield running


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setenv("NIXGEN_TIMEOUT", "1")


@pytest.fixture(scope="session")
def locked_python(tmp_path_factory):
    """A locked project with only Python. Tests change its copy, `locked`."""
    project = Project(tmp_path_factory.mktemp("python"))
    project.write('name = "a"\nimage.builder = "direct"\n[python]\n').nixgen("lock")
    return project


@pytest.fixture
def locked(locked_python, project):
    return locked_python.copy_to(project.root)


@pytest.fixture(scope="session")
def locked_quickstart(tmp_path_factory):
    """examples/quickstart with its flake. Tests change its copy, `saxpy`."""
    project = Project(tmp_path_factory.mktemp("quickstart")).copy_example("quickstart")
    project.nixgen("lock")
    return project


@pytest.fixture
def saxpy(locked_quickstart, project):
    return locked_quickstart.copy_to(project.root)


@pytest.fixture(scope="module")
def minimal(module_project):
    module_project.write('name = "minimal"').build_image()
    return module_project
