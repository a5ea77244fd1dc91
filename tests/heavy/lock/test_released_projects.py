"""The first release's quickstart, with its CUDA extension, keeps its digest."""

import tomllib

import pytest

from support.locks import released_file, stored_by, unpack_first_release
from support.projects import Project


@pytest.fixture(scope="module")
def quickstart(tmp_path_factory):
    release = unpack_first_release(tmp_path_factory.mktemp("release"))
    example = Project(release / "examples/quickstart")
    return stored_by(release, example.copy_to(tmp_path_factory.mktemp("quickstart") / "work"))


def test_the_quickstart_builds_verifies_and_runs_before_and_after_a_lock(quickstart, project):
    digest = tomllib.loads(released_file("examples/quickstart/nixgen.sum"))["digest"]
    stored = quickstart.copy_to(project.root).snapshot()
    for _ in range(2):
        project.nixgen("lock", "--check")
        assert project.nixgen("verify").stdout == f"{digest}\n"
        assert project.nixgen("run", "python", "-c", "import saxpy; print(1)").stdout == "1\n"
        assert project.nixgen("lock").stdout == "No pin changed\n"
    project.nix_build()
    assert project.image.digest == digest
    now = project.snapshot()
    changed = {file.name for file in stored if now.get(file) != stored[file]}
    assert changed <= {"state.json", "mirrors.nix", "index"}
    assert "saxpy" in project.nixgen("show").stdout
    assert "cuda-nvcc-impl" in project.nixgen("sbom").stdout


def test_the_quickstarts_vendor_folder_builds(quickstart):
    copy = Project(quickstart.root.parent / "vendor/project")
    copy.nixgen("lock", "--check")
    assert copy.nixgen("verify", "--vendor", "..").stdout == f"{quickstart.image.digest}\n"
