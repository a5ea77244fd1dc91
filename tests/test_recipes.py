"""What the recipes decide at lock time: on real sdists where PyPI has them, else on stand-ins."""

import shutil

import pytest

from support.projects import REPOSITORY, git


def stack(project, extension, table, torch="2.11.0", archs="9.0", toolkit=None, python="3.12"):
    """Writes a manifest whose line 8 is the extension's header."""
    version = f'version = "{toolkit}"' if toolkit else ""
    return project.write(
        f'name = "a"\n[cuda]\n{version}\narchs = "{archs}"\n[python]\nversion = "{python}"\n'
        f'packages = ["torch=={torch}"]\n[python.extensions.{extension}]\n{table}\n'
    )


def stand_in(project, name):
    shutil.copytree(REPOSITORY / "tests/stand_ins" / name, project.root / "source")
    return project


def locked(project, name):
    project.nixgen("lock")
    return project.lock["python"]["packages"][name]


def refusal(project):
    report = project.nixgen("lock", status=2).stderr
    assert not (project.root / "nixgen.lock").exists()
    return report


@pytest.mark.heavy
def test_deepspeed_of_2023_with_all_ops(project):
    table = 'version = "0.10.0"\nfeatures = "all"'
    package = locked(stack(project, "deepspeed", table, "2.1.2", python="3.10"), "deepspeed")
    build = package["build"]
    assert build["env"]["DS_ACCELERATOR"] == "cuda"
    assert {"DS_BUILD_AIO", "DS_BUILD_FUSED_LAMB", "DS_BUILD_TRANSFORMER"} <= build["env"].keys()
    assert "DS_BUILD_SPARSE_ATTN" not in build["env"]
    assert "deepspeed/ops/transformer/inference/transformer_inference_op.*so" in build["files"]
    assert build["depends"] == ["libaio"]
    assert "torch==2.1.2" in package["build-requires"]
    assert {"numpy==1.26.4", "setuptools==69.5.1"} <= set(package["build-requires"])
    assert project.versions["setuptools"] == "69.5.1"
    assert project.versions["pydantic"].startswith("1.")


@pytest.mark.heavy
def test_deepspeed_names_the_features_that_its_release_has(project):
    table = 'version = "0.3.15"\nfeatures = ["fused_lion"]'
    report = refusal(stack(project, "deepspeed", table, "2.1.2", python="3.9"))
    assert "nixgen.toml:10: python.extensions.deepspeed.features" in report
    assert "has no feature fused_lion\n  It offers: async_io, avx512, cpu_adam" in report


@pytest.mark.heavy
def test_deepspeed_allows_the_minor_gaps_that_its_release_does(project):
    stack(project, "deepspeed", 'version = "0.10.0"', torch="2.4.1", toolkit="12.4")
    assert 'has 12.1\n  Set cuda.version = "12.1", or require torch==2.6.0' in refusal(project)
    assert locked(project.edit("0.10.0", "0.17.6"), "deepspeed")["build"]["kernels"]


def test_no_package_allows_a_major_gap(project):
    stack(project, "deepspeed", 'version = "0.17.6"', torch="2.4.1", toolkit="13.0")
    assert "the toolkit is CUDA 13.0, but torch 2.4.1 was built with CUDA 12.1" in refusal(project)


@pytest.mark.heavy
def test_flash_attn_2_is_refused_for_volta_alone_and_skips_it_among_others(project):
    stack(project, "flash-attn", 'version = "2.0.8"', torch="2.1.2", archs="7.0", python="3.10")
    assert "flash-attn 2.0.8 has kernels for archs 8.0, 9.0" in refusal(project)

    result = project.edit('"7.0"', '"7.0 8.6"').nixgen("lock")
    assert "flash-attn 2.0.8 has no kernels for arch 7.0" in result.stderr
    build = project.lock["python"]["packages"]["flash-attn"]["build"]
    assert build["archs"] == ["8.6"]
    assert build["env"] == {"FLASH_ATTENTION_FORCE_BUILD": "TRUE", "FLASH_ATTN_CUDA_ARCHS": "80"}
    assert build["build-packages"] == ["git"]
    assert build["imports"] == ["flash_attn", "flash_attn_2_cuda"]
    assert build["gib-per-job"] == 5


@pytest.mark.heavy
def test_a_recipe_applies_to_what_another_package_needs_as_an_sdist(project, server):
    index = server.add_wheel(
        "trainer", "1.0", requires=["flash-attn==2.0.8", "causal-conv1d==1.7.0"]
    )
    project.write(f"""
        name = "a"
        [cuda]
        archs = ["9.0"]
        [python]
        packages = ["trainer", "torch==2.8.0"]
        indexes = ["{index}"]
    """)
    assert "Will compile causal-conv1d, flash-attn" in project.nixgen("lock").stdout
    packages = project.lock["python"]["packages"]
    assert packages["flash-attn"]["build"]["env"]["FLASH_ATTN_CUDA_ARCHS"] == "90"
    assert packages["causal-conv1d"]["build"]["env"] == {"CAUSAL_CONV1D_FORCE_BUILD": "TRUE"}
    assert "torch==2.8.0" in packages["causal-conv1d"]["build-requires"]
    assert "einops" in packages["flash-attn"]["depends"]

    before = project.store_path("flash-attn")
    assert "Will compile" not in project.edit('"trainer"', '"trainer", "six"').nixgen("lock").stdout
    assert project.store_path("flash-attn") == before
    assert (
        "Will compile causal-conv1d, flash-attn" in project.edit("9.0", "8.0").nixgen("lock").stdout
    )


def test_apex_needs_exactly_torchs_cuda(project):
    stack(stand_in(project, "apex"), "apex", 'path = "source"', torch="2.4.1", toolkit="12.4")
    report = refusal(project)
    assert "nixgen.toml:8: python.extensions.apex: apex 0.1 needs the CUDA" in report
    assert 'the toolkit is 12.4 and torch 2.4.1 has 12.1\n  Set cuda.version = "12.1"' in report


@pytest.mark.parametrize(
    "text", ['packages = ["Apex"]', '[python.extensions.apex]\nversion = "0.9.10"']
)
def test_pypis_apex_is_named_as_another_project(project, text):
    assert "PyPI's apex is an unrelated project" in refusal(
        project.write(f'name = "a"\n[python]\n{text}')
    )


def test_only_some_packages_have_features(project):
    assert "only apex and deepspeed have" in refusal(
        stack(project, "x", 'version = "1"\nfeatures = []')
    )


@pytest.mark.parametrize(
    ("name", "upstream", "table", "tag"),
    [
        ("apex", "NVIDIA/apex", 'rev = "25.09"', "25.09"),
        ("transformer_engine", "NVIDIA/TransformerEngine", 'version = "2.1.0"', "v2.1"),
        ("bitsandbytes", "bitsandbytes-foundation/bitsandbytes", 'version = "0.45.0"', "0.45.0"),
    ],
)
def test_a_rev_or_a_version_alone_means_upstream(
    project, server, tmp_path, name, upstream, table, tag
):
    shutil.copytree(REPOSITORY / "tests/stand_ins" / name, server.folder / f"{name}.git")
    url, commit = server.commit(name, {})
    git(server.folder / f"{name}.git", "tag", tag)
    # Every address on GitHub leads to loopback.
    redirected = tmp_path / "gitconfig"
    redirected.write_text(
        f'[url "{url}"]\ninsteadOf = https://github.com/{upstream}\n'
        f'[url "{server.url}/"]\ninsteadOf = https://github.com/\n'
    )
    stack(project, name, table).nixgen("lock", GIT_CONFIG_GLOBAL=redirected)
    package = project.lock["python"]["packages"][name.replace("_", "-")]
    assert (package["source"]["url"], package["source"]["commit"]) == (
        f"https://github.com/{upstream}",
        commit,
    )
    assert not [pin for pin in package["build-requires"] if pin.startswith(("jax", "flax"))]
