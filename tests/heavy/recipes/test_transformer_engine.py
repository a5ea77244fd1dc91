"""What TransformerEngine's recipes decide at lock time, from NVIDIA's real files."""

import pytest

from support.locks import unpack_first_release
from support.projects import Project, git
from support.recipes import refusal, stack


def published(project, version, table="", **arguments):
    stack(project, "transformer-engine", f'version = "{version}"\n{table}', **arguments)
    return project.edit("[cuda]\n\n", '[cuda]\nlibraries = ["nvrtc"]\n')


def binding(project):
    return project.lock["python"]["packages"]["transformer-engine-torch"]["build"]


def own_packages(project):
    return {name: version for name, version in project.versions.items() if "transformer" in name}


@pytest.mark.parametrize(
    ("version", "torch", "core"),
    [
        ("1.13.0", "2.5.1", "cu12"),
        ("2.8.0", "2.8.0", "cu12"),
        # Their sdists record the other core.
        ("2.12.0", "2.11.0", "cu13"),
        ("2.16.1", "2.8.0", "cu12"),
    ],
)
def test_a_version_takes_the_core_for_torchs_cuda(project, version, torch, core):
    said = published(project, version, torch=torch).nixgen("lock").stdout
    assert said.endswith("Will compile transformer-engine-torch\n")
    names = ("transformer-engine", f"transformer-engine-{core}", "transformer-engine-torch")
    assert own_packages(project) == dict.fromkeys(names, version)
    assert binding(project).get("kernels", False) == (version == "1.13.0")
    project.nixgen("lock", "--check")


@pytest.mark.parametrize(
    ("version", "torch", "table", "expected"),
    [
        ("2.21.0", "2.16.0", "", 'GroupNCCL.hpp, which torch 2.16.0 lacks\n  Require "torch<2.16'),
        ("2.21.0", "2.10.0", "", "needs cuDNN 9.12, but the image has nvidia-cudnn-cu12 9.10"),
        ("2.16.1", "2.11.0", "", "needs cuBLAS 13.2, but the image has nvidia-cublas 13.1"),
        ("2.21.0", "2.14.1", "", "needs cuBLAS 13.2, but the image has nvidia-cublas 13.1"),
        ("2.8.0", "2.11.0", "", 'with only rev = "v2.8"'),
        ("2.6.0", "2.8.0", "", "Choose 2.6.0.post1"),
        ("2.21.0", "2.11.0", 'env.NVTE_UB_WITH_MPI = "1"', "built without NVTE_UB_WITH_MPI"),
        ("2.21.0", "2.11.0", 'extras = ["core"]', "would have transformer-engine-cu12 and"),
        ("2.21.0", "2.11.0", "cuda = false", "has no toolkit"),
    ],
)
def test_a_stack_that_would_fail_after_the_compile_is_refused(
    project, version, torch, table, expected
):
    report = refusal(published(project, version, table, torch=torch))
    assert "nixgen.toml:8: python.extensions.transformer-engine: " in report
    assert expected in report


def test_with_cuda_12_a_later_release_needs_nvrtc_in_the_toolkit(project):
    published(project, "2.16.1", torch="2.8.0").edit('libraries = ["nvrtc"]', "")
    assert 'Add libraries = ["nvrtc"] under [cuda].' in refusal(project)


def test_a_plain_requirement_is_refused_too_and_both_ways_out_lock(project):
    manifest = """
        name = "a"
        cuda.archs = ["9.0"]
        python.packages = ["torch>=2.11,<=2.16.0", "transformer-engine[pytorch]==2.21.0"]
    """
    assert "which torch 2.16.0 lacks" in refusal(project.write(manifest))
    assert "needs cuRAND" in refusal(project.edit("<=2.16.0", "<2.16"))
    project.edit("cuda.archs", 'cuda.libraries = ["curand"]\ncuda.archs').nixgen("lock")
    assert binding(project)["imports"] == ["transformer_engine.pytorch"]
    project.edit(">=2.11,<2.16", "==2.16.0").edit("2.21.0", "2.20.2").nixgen("lock")


def test_expert_parallelism_is_left_out_only_where_torch_lacks_its_headers(project):
    published(project, "2.18.0", torch="2.10.0").nixgen("lock")
    assert binding(project)["env"]["NVTE_WITH_NCCL_EP"] == "0"
    published(project, "2.18.0").nixgen("lock")
    assert "NVTE_WITH_NCCL_EP" not in binding(project)["env"]


def test_release_1_is_refused_for_blackwell(project):
    report = refusal(published(project, "1.13.0", torch="2.8.0", archs="10.0"))
    assert "has kernels for the generations 7, 8, 9, but cuda.archs is 10.0" in report


@pytest.mark.parametrize("patches", [[], ["a.patch"]])
def test_a_lock_from_when_a_version_meant_a_tag_holds_and_rev_keeps_it(
    project, stranger, tmp_path, patches
):
    source = Project(stranger.folder).copy_stand_in("transformer_engine", "te.git")
    url, commit = stranger.commit("te", {})
    git(source.root / "te.git", "tag", "v2.1")
    settings = tmp_path / "gitconfig"
    settings.write_text(f'[url "{url}"]\ninsteadOf = https://github.com/NVIDIA/TransformerEngine\n')
    patch = "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+new\n"
    published(project, "2.1.0", f"patches = {patches}").write(files={"a.patch": patch})
    release = unpack_first_release(tmp_path / "release")
    project.nixgen("lock", GIT_CONFIG_GLOBAL=settings, PYTHONPATH=release)
    image = project.store_path("default")

    project.nixgen("lock", "--check")
    if not patches:  # With them, any lock reads the source again.
        assert project.nixgen("lock").stdout == "No pin changed\n"
    assert project.store_path("default") == image
    assert "transformer-engine 2.1.0" in project.nixgen("show").stdout
    assert commit in project.nixgen("sbom").stdout

    report = project.edit('"9.0"', '"8.0"').nixgen("lock", status=2).stderr
    assert 'with only rev = "v2.1"' in report
    project.edit('version = "2.1.0"', 'rev = "v2.1"').nixgen("lock", GIT_CONFIG_GLOBAL=settings)
    assert project.lock["python"]["packages"]["transformer-engine"]["source"]["commit"] == commit


def test_userbuffers_need_gdrcopy_only_in_the_releases_that_link_to_it(project):
    table = 'path = "transformer_engine"\nenv.NVTE_WITH_USERBUFFERS = "1"'
    stack(project.copy_stand_in("transformer_engine"), "transformer-engine", table)
    lists = "transformer_engine/transformer_engine/pytorch/csrc/userbuffers/CMakeLists.txt"
    report = refusal(project.write(files={lists: "find_library(GDRCOPY_LIBRARY gdrapi)"}))
    assert "nixgen.toml:10: python.extensions.transformer-engine.env: " in report
    assert "Add [gdrcopy]" in report
    project.write(files={lists: "find_package(MPI)"}).nixgen("lock")
