"""What `lock` says will be compiled, held against the store paths that Nix gives."""

import json
import shutil

import pytest

from support.examples import with_offline_flake
from support.nixes import NIX_2_8, RELEASES
from support.projects import REPOSITORY

COMPILED = ["libfabric", "openmpi", "pdsh", "mpi4py"]


@pytest.fixture(scope="module")
def multinode(module_project):
    return with_offline_flake(module_project, "multinode")


@pytest.fixture(scope="module")
def paths_before(multinode):
    return store_paths(multinode)


@pytest.fixture
def variant(multinode, project):
    """With a change to its tag, so that the next lock writes the flake again."""
    return multinode.copy_to(project.root).edit("[image]", '[image]\ntag = "next"')


def store_paths(project):
    function = f"set: map (name: set.${{name}}.outPath) [ {' '.join(map(json.dumps, COMPILED))} ]"
    listed = NIX_2_8.run(
        "eval", "--json", ".#packages.x86_64-linux", "--apply", function, cwd=project.root
    )
    return json.loads(listed.stdout)


def forecast(project, paths_before, *options, **env):
    lines = project.nixgen("lock", "--offline", *options, **env).stdout.splitlines()
    said = dict(
        line.removeprefix("Will compile ").split(": ") for line in lines if "compile" in line
    )
    pairs = zip(COMPILED, paths_before, store_paths(project), strict=True)
    assert list(said) == [name for name, before, after in pairs if before != after]
    return said


def newer_nixgen(folder, file):
    """A copy in which `file` has one more line."""
    source = shutil.copytree(REPOSITORY / "nixgen", folder / "newer/nixgen")
    with (source / file).open("a") as opened:
        opened.write("# Mended.\n")
    return source.parent


def test_a_change_to_the_image_compiles_nothing(variant, paths_before):
    assert forecast(variant, paths_before) == {}


@pytest.mark.parametrize("nix", RELEASES.values(), ids=RELEASES)
def test_an_overlay_of_the_users_counts(variant, paths_before, nix):
    overlay = "final: prev: { openmpi = prev.openmpi.override { patches = [ ./nix/a.patch ]; }; }"
    variant.write(files={"mine.nix": overlay, "nix/a.patch": "text"})
    variant.edit("[image]", '[nix]\noverlays = ["mine.nix"]\n[image]')
    assert forecast(variant, paths_before, NIXGEN_NIX=nix.program) == {
        "openmpi": "its build settings changed",
        "mpi4py": "it is built against openmpi",
    }


def test_new_builders_count_for_what_they_build(multinode, project, paths_before, tmp_path):
    newer = newer_nixgen(tmp_path, "overlays/steps/compile/build_wheel.py")
    multinode.copy_to(project.root)
    assert forecast(project, paths_before, "--new-builders", PYTHONPATH=newer) == {
        "mpi4py": "nixgen's builders changed"
    }


def test_a_new_check_compiles_nothing(variant, paths_before, tmp_path):
    newer = newer_nixgen(tmp_path, "overlays/steps/check/library.py")
    assert forecast(variant, paths_before, PYTHONPATH=newer) == {}


def test_without_nix_or_the_earlier_builders_it_says_that_it_cannot_tell(
    variant, tmp_path, monkeypatch
):
    newer = newer_nixgen(tmp_path, "overlays/steps/check/library.py")
    other = variant.copy_to(tmp_path / "other")
    shutil.rmtree(other.root / "nix/builders")
    said = other.nixgen("lock", "--offline", PYTHONPATH=newer).stdout
    assert said == f"May compile {', '.join(COMPILED)}: nixgen's builders changed\n"

    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    monkeypatch.delenv("NIXGEN_NIX")
    said = variant.nixgen("lock", "--offline", PYTHONPATH=newer, PATH=tmp_path / "bin").stdout
    assert said == f"May compile {', '.join(COMPILED)}: there is no Nix here to say which\n"
