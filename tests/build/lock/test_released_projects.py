"""What the first release wrote keeps its digest, and every pin once it must be locked again."""

import re

import pytest

from nixgen.lock.file import read_lock
from nixgen.pins import pinned_bootstrap
from nixgen.stack.platforms import HOST_PLATFORM
from support.locks import stored_by, unpack_first_release
from support.projects import Project

MANIFEST = """
    name = "released"
    system.packages = ["JQ=1.7.1"]
    image.files."/src" = { path = ".", exclude = ["*.log", "docs/**"] }
"""
FILES = {"a.py": "", "logs/1.log": "", "docs/deep/a": "", "data/b.py": "", ".gitignore": "data"}
# The only pins that the newer builders add.
BASE_ADDED = r"Added the base system: \d+ packages from Debian 12\n"
COMPRESSORS = {source.sha256 for source in pinned_bootstrap(HOST_PLATFORM).compressors}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return unpack_first_release(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def quickstart(release, tmp_path_factory):
    example = Project(release / "examples/quickstart")
    project = example.copy_to(tmp_path_factory.mktemp("quickstart"))
    project.git("init")
    project.git("add", "--force", ".")
    project.nixgen("lock", PYTHONPATH=release)
    return project


@pytest.fixture(scope="module")
def released(release, module_project):
    return stored_by(release, Project(module_project.root / "work").write(MANIFEST, FILES))


def new_hashes(project):
    """What format 1 did not have."""
    return COMPRESSORS | {package.sha256 for package in read_lock(project.root).debian.base}


def pinned_hashes(project):
    return set(re.findall(r'sha256 = "(\w+)"', (project.root / "nixgen.lock").read_text()))


def test_comments_mirrors_and_a_lost_file_leave_it_as_it_is(quickstart, project):
    quickstart.copy_to(project.root).edit("[cuda]", "[cuda] # why").nixgen("lock", "--check")
    project.edit("[cuda]", 'mirrors.pypi = "https://example.org/wheels"\n[cuda]')
    (project.root / "nix/seed.tar.xz").unlink()
    assert project.nixgen("lock").stdout == "No pin changed\n"
    listed = (project.root / "nix/mirrors.nix").read_text()
    # Its builders take one address for a mirror.
    assert "example.org" in listed and re.search(r'debian = "\S+";', listed)
    assert project.store_path("default") == quickstart.store_path("default")


def test_a_change_brings_format_2_with_every_pin_and_says_what_is_compiled(quickstart, project):
    quickstart.copy_to(project.root).edit("[image]", '[image]\ntag = "v2"')
    assert "stale: nixgen.toml changed" in project.nixgen("lock", "--check", status=1).stderr
    locked = project.nixgen("lock")
    assert re.fullmatch(
        f"{BASE_ADDED}Will compile saxpy: nixgen's builders changed\n", locked.stdout
    )
    assert "the digest will change" in locked.stderr
    assert project.lock["inputs"]["cuda"]["version"] == "12.8"
    assert pinned_hashes(project) == pinned_hashes(quickstart) | new_hashes(project)
    assert not list(project.root.glob("nix/builders/steps/*.py"))
    project.nixgen("lock", "--check")


def test_a_setting_that_the_first_release_ignored_makes_it_stale(release, project):
    pyproject = '[project]\nname = "a"\ndependencies = ["six"]\n[tool.uv]\n'
    project.write('name = "a"\npython.project = "."', {"pyproject.toml": pyproject})
    project.nixgen("lock", PYTHONPATH=release)
    project.write(files={"pyproject.toml": f'{pyproject}constraint-dependencies = ["six>1"]'})
    project.nixgen("lock", "--check")
    stale = project.edit("six>1", "six<1.16", "pyproject.toml").nixgen("lock", "--check", status=1)
    assert "pyproject.toml:5 asks for six<1.16, but the lock has six" in stale.stderr


def test_a_library_from_conda_forge_keeps_its_version_though_a_newer_one_fits(release, project):
    project.write('name = "a"\nnative.jq.version = "1.7.1"').nixgen("lock", PYTHONPATH=release)
    before = pinned_hashes(project)
    assert re.fullmatch(BASE_ADDED, project.edit("1.7.1", "1").nixgen("lock").stdout)
    assert pinned_hashes(project) == before | new_hashes(project)
    assert "jq (conda) 1.7.1" in project.nixgen("lock", "--update", "jq").stdout


def test_a_project_with_excluded_files_and_its_vendor_folder_keep_their_digest(released, project):
    released.copy_to(project.root).nixgen("lock")
    assert project.nixgen("verify").stdout == f"{released.image.digest}\n"
    copy = Project(released.root.parent / "vendor/project")
    assert copy.nixgen("verify", "--vendor", "..").stdout == f"{released.image.digest}\n"


def test_builders_that_would_take_an_ignored_file_are_replaced(released, project):
    released.copy_to(project.root)
    (project.root / ".git").rename(project.root.parent / "history")
    locked = project.nixgen("lock")
    assert re.fullmatch(BASE_ADDED, locked.stdout) and "the digest will change" in locked.stderr
    assert "/src/data/b.py" not in project.build_image().files


def test_a_comment_in_a_requirements_file_keeps_the_image_and_a_removal_counts(release, project):
    project.write('name = "a"\npython.requirements = ["r.txt"]', {"r.txt": "six\nidna\n"})
    project.nixgen("lock", PYTHONPATH=release)
    image = project.store_path("default")
    assert project.edit("six", "six # why", "r.txt").nixgen("lock").stdout == "No pin changed\n"
    project.nixgen("lock", "--check")
    assert project.store_path("default") == image
    assert "Removed idna" in project.edit("idna", "", "r.txt").nixgen("lock").stdout


def test_native_tables_that_now_have_recipes_keep_their_image_and_pins(release, project):
    own = "\n".join(
        f'native.{n} = {{ path = "a", script = "true" }}' for n in ("gdrcopy", "nvshmem")
    )
    project.write(f'name = "a"\nnative.ucx.version = "1.19.1"\n{own}', {"a/b": ""})
    project.nixgen("lock", PYTHONPATH=release)
    image, before = project.store_path("default"), pinned_hashes(project)
    assert project.nixgen("lock").stdout == "No pin changed\n"
    assert project.store_path("default") == image
    project.nixgen("lock", "--new-builders")
    assert pinned_hashes(project) == before | new_hashes(project)
    assert project.store_path("ucx").endswith("-ucx-1.19.1")
