"""`prebuilt`: wheels by address and by path, what is refused, and conda-forge's real builds."""

import json
import subprocess
import sys

import pytest
from uv import find_uv_bin

from support.extensions import failed_build
from support.prebuilt import RELEASE, wheel_name, with_pypis_torch
from support.recipes import refusal

LOADS = ("python", "-c", "import quick_attn; print('imported')")


def wheel_of(project, name="quick-attn"):
    return project.lock["python"]["packages"][name]["wheel"]


def test_a_published_build_is_found_and_runs_in_an_image(project, publisher, podman):
    project.write(publisher.manifest("prebuilt = true", archs=None))
    assert "compile" not in project.nixgen("lock").stdout
    locked = project.lock["python"]["packages"]["quick-attn"]
    assert locked["wheel"]["url"] == f"mirror://github/{RELEASE}/{wheel_name().replace('+', '%2B')}"
    assert "prebuilt      quick-attn 1.0 for 8.0+PTX, 9.0a" in project.nixgen("show").stdout

    project.nix_build()
    assert podman.run(project.image, *LOADS) == "imported"


def test_a_wheel_in_the_project_runs_and_is_built_without_the_toolkit(project, publisher, podman):
    path = f"wheels/{wheel_name()}"
    project.write(publisher.manifest(f'prebuilt = "{path}"'), {path: publisher.wheel()})
    assert podman.run(project.build_image(), *LOADS) == "imported"
    assert project.nixgen("run", *LOADS).stdout == "imported\n"
    inputs = project.nix_build("--dry-run", "--json").stdout
    closure = ["nix-store", "--query", "--requisites", json.loads(inputs)[0]["drvPath"]]
    assert "nvcc" not in subprocess.check_output(closure, text=True)

    project.write(files={path: publisher.wheel(files={"other.py": ""})})
    assert "the lock is stale" in project.nix_build(check=False).stderr
    assert f"{path} changed" in project.nixgen("lock", "--check", status=1).stderr


def test_a_wheel_that_does_not_name_its_torch_fails_the_image_and_run(project, publisher):
    url = publisher.add(f"plain/{wheel_name(label='')}")
    project.write(publisher.manifest(f'prebuilt = "{url}"', torch="2.9.0"))
    assert "undefined symbol: torch_minor" in failed_build(project)
    report = project.nixgen("run", "true", status=1).stderr
    assert "the prebuilt quick-attn is not fit to use" in report


def test_the_build_checks_the_archs_too(project, publisher):
    overlay = 'final: prev: { cudaArchs = prev.cudaArchs // { targets = [ "sm_100" ]; }; }'
    manifest = 'nix.overlays = ["later.nix"]\n' + publisher.manifest("prebuilt = true")
    report = failed_build(project.write(manifest, {"later.nix": overlay}))
    assert "quick_cuda.so has code for compute_80, sm_80, sm_90a but none for sm_100" in report


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        (wheel_name("cu12torch2.7"), {}, "for torch 2.7, but the image has torch 2.8.0+cu128"),
        (wheel_name("pt28cu130"), {}, "for CUDA 13, but torch 2.8.0+cu128 has CUDA 12.8"),
        (wheel_name("rocm63torch2.8"), {}, "for rocm and not for CUDA"),
        (wheel_name("torch2.8cxx11abiFALSE"), {}, "without the C++11 ABI"),
        (wheel_name(tag="cp311-cp311-linux_x86_64"), {}, "but the image has Python 3.12"),
        (wheel_name(tag="cp312-cp312-linux_aarch64"), {}, "on x86_64-linux"),
        (wheel_name(), {"name": "other"}, "is the package other, not quick-attn"),
        (wheel_name(), {"version": "2.0"}, "is version 2.0, not 1.0"),
        (wheel_name(), {"files": {"quick_attn.py": ""}}, "none of its files has any"),
        (f"{wheel_name()}#sha256=00", {}, "not 00"),
    ],
)
def test_a_wheel_for_another_stack_is_refused(project, publisher, name, changes, cause):
    publisher.add(f"other/{name.partition('#')[0]}", **changes)
    table = f'prebuilt = "{publisher.server.url}/other/{name}"\nversion = "1.0"'
    report = refusal(project.write(publisher.manifest(table)))
    assert "nixgen.toml:8: python.extensions.quick-attn.prebuilt: " in report
    assert cause in report


def test_a_damaged_wheel_is_refused(project, publisher):
    url = publisher.server.add(f"cut/{wheel_name()}", publisher.wheel()[:-100])
    assert "is damaged" in refusal(project.write(publisher.manifest(f'prebuilt = "{url}"')))


def test_a_pin_is_kept_without_the_publisher_until_torch_changes(project, publisher, tmp_path):
    project.write(publisher.manifest("prebuilt = true")).nixgen("lock")
    pinned, asked = wheel_of(project), publisher.server.asked
    asked.clear()
    project.edit('"torch==2.8.0"', '"torch==2.8.0", "six"')
    project.nixgen("lock", XDG_CACHE_HOME=tmp_path / "empty")
    assert wheel_of(project) == pinned
    assert not [path for path in asked if RELEASE in path]

    report = project.edit("2.8.0", "2.9.0").nixgen("lock", status=2).stderr
    assert "found no build of quick-attn 1.0 for torch 2.9.0+cu128" in report


def test_another_extensions_limit_on_torch_decides_which_build_is_taken(project, publisher):
    pyproject = 'project = { name = "own", version = "1", dependencies = ["torch<2.9"] }'
    manifest = publisher.manifest("prebuilt = true", rest='[python.extensions.own]\npath = "own"')
    project.write(manifest.replace("torch==2.8.0", "torch"), {"own/pyproject.toml": pyproject})
    project.nixgen("lock")
    assert project.versions["torch"] == "2.8.0+cu128"


def test_a_publisher_that_is_down_compiles_nothing(project, publisher):
    project.write(publisher.manifest("prebuilt = true"))
    report = project.nixgen("lock", status=2, NIXGEN_MIRROR_GITHUB="http://127.0.0.1:9").stderr
    assert "cannot download http://127.0.0.1:9/lab/quick/" in report
    assert "name `github` in [mirrors]" in report


def test_a_variant_with_another_torch_never_shares_the_file(project, publisher):
    url = publisher.add(f"{RELEASE}/{wheel_name('cu12torch2.10cxx11abiTRUE')}")
    publisher.server.add_wheel("torch", "2.10.0+cu128")
    variant = '[variants.new]\npython.packages = ["torch==2.10.0"]'
    project.write(publisher.manifest("prebuilt = true", rest=variant)).nixgen("lock")
    project.edit('"torch==2.10.0"', '"torch==2.10.0", "six"').nixgen("lock")
    (shown,) = json.loads(project.nixgen("show", "--json", "--variant=new", "quick-attn").stdout)
    assert shown["url"].endswith(url.partition("+")[2])


def test_the_version_and_the_requirements_come_from_another_tools_lock(project, publisher):
    pyproject = f"""
        [project]
        name = "app"
        version = "1"
        requires-python = ">=3.11"
        dependencies = ["torch==2.8.0", "quick-attn==1.0"]
        [tool.uv]
        index = [{{ url = "{publisher.index}" }}]
        no-build-isolation-package = ["quick-attn"]
        extra-build-dependencies.quick-attn = [{{ requirement = "torch", match-runtime = true }}]
        extra-build-variables.quick-attn = {{ QUICK_SKIP_CUDA_BUILD = "TRUE" }}
        dependency-metadata = [
            {{ name = "quick-attn", version = "1.0", requires-dist = ["torch", "helper"] }},
        ]
    """
    manifest = 'name = "a"\npython.project = "."\n[python.extensions.quick-attn]\nprebuilt = true'
    project.write(manifest, {"pyproject.toml": pyproject})
    subprocess.run(
        [find_uv_bin(), "lock", "--python", sys.executable], cwd=project.root, check=True
    )
    project.nixgen("lock")
    assert wheel_of(project)["url"].startswith("mirror://github/")
    assert project.versions.keys() == {"pip", "torch", "helper", "quick-attn"}


def test_conda_forges_build_imports_beside_pypis_torch(project):
    """On the host, as an image would take this torch's seven gigabytes twice more."""
    project.write(with_pypis_torch("causal-conv1d", "1.6.0")).nixgen("lock")
    assert wheel_of(project, "causal-conv1d")["url"].startswith("mirror://conda-forge/")
    # The extension gets as far as its check of the tensor, so both agree on what a tensor is.
    call = "causal_conv1d.causal_conv1d_fn(torch.ones(1, 8, 8), torch.ones(8, 2))"
    result = project.nixgen("run", "python", "-c", f"import torch, causal_conv1d; {call}", status=1)
    assert "Expected x.is_cuda()" in result.stderr
    assert project.nixgen("run", "pip", "check").stdout == "No broken requirements found.\n"


def test_conda_forges_flash_attn_is_taken_beside_a_torch_for_its_cuda(project, publisher):
    """The real one is on PyTorch's own index."""
    index = publisher.server.add_wheel("torch", "2.10.0+cu130", index="cu130")
    bound = f'[python]\nindexes = [{{ url = "{index}", packages = ["torch"] }}]'
    project.write(with_pypis_torch("flash-attn", "2.8.3").replace("[python]", bound)).nixgen("lock")
    shown = project.nixgen("show").stdout
    assert "flash-attn 2.8.3 for 8.0, 8.6, 8.9, 9.0, 10.0, 12.0+PTX" in shown
    assert "einops" in project.versions


def test_conda_forges_flash_attn_is_refused_beside_a_torch_for_another_cuda(project):
    report = refusal(project.write(with_pypis_torch("flash-attn", "2.8.3")))
    assert "for torch 2.10.0 (CUDA 12.8) and Python 3.11" in report
    assert "conda-forge has 2.8.3 for torch 2.10, CUDA 13 and Python 3.11" in report


@pytest.mark.parametrize(
    ("name", "version", "torch", "label"),
    [
        ("flash-attn", "2.0.8", "2.1.2", "cu121torch2.1cxx11abiFALSE"),
        ("flash-attn", "2.5.8", "2.3.1", "cu122torch2.3cxx11abiFALSE"),
        ("flash-attn", "2.6.3", "2.4.1", "cu123torch2.4cxx11abiFALSE"),
        ("flash-attn", "2.8.3", "2.8.0", "cu12torch2.8cxx11abiTRUE"),
        ("causal-conv1d", "1.4.0", "2.4.1", "cu122torch2.4cxx11abiFALSE"),
        ("mamba-ssm", "2.3.2.post1", "2.11.0", "cu13torch2.11cxx11abiTRUE"),
    ],
)
def test_a_release_is_asked_for_the_name_that_its_setup_py_would(
    project, publisher, name, version, torch, label
):
    project.write(with_pypis_torch(name, version).replace("2.10.0", torch)).nixgen("lock", status=2)
    file = f"{name.replace('-', '_')}-{version}%2B{label}-cp311-cp311-linux_x86_64.whl"
    assert any(path.endswith(f"/download/v{version}/{file}") for path in publisher.server.asked)
