"""CUDA 11: Debian's packages for 11.8, and `cuda.archives`."""

import json
import re

import pytest

from support.nixes import NIX_2_8
from support.projects import write_files
from support.toolkits import HALF_A_COMPILER, as_deb, with_toolkit


def debs_in(project, prefix):
    urls = (source["url"] for source in project.lock["cuda-archives"][prefix])
    return {url.rpartition("/")[2].partition("_")[0] for url in urls}


def test_11_8_comes_from_debian_with_gcc_11(project):
    project.write("""
        name = "a"
        cuda = { version = "11.8", libraries = ["curand"] }
        image = { builder = "direct", devel = false }
    """).nixgen("lock")
    assert debs_in(project, "cuda-runtime") == {"libcudart11.0", "libcurand10"}
    assert {"nvidia-cuda-toolkit", "nvidia-cuda-dev"} < debs_in(project, "cuda")
    assert any(key.startswith("gxx_impl_linux-64-11.") for key in project.lock["conda"])
    components = json.loads(project.nixgen("sbom").stdout)["components"]
    scopes = {component["name"]: component["scope"] for component in components}
    assert (scopes["libcurand10"], scopes["nvidia-cuda-dev"]) == ("required", "excluded")


def test_11_8_takes_from_debian_only_what_cudatoolkit_lacks(project):
    cuda = 'version = "11.8"\ncudnn = "8.9"\nlibraries = ["cublas", "cufile", "nvjitlink"]'
    errors = project.write(f'name = "a"\n[cuda]\n{cuda}').nixgen("lock", status=2).stderr
    assert re.findall(r"cuda.libraries: nixgen has no (\w+)", errors) == ["nvjitlink"]
    project.edit(', "nvjitlink"', "").nixgen("lock")
    assert debs_in(project, "cuda-runtime") == {"libcufile0"}

    derivations = json.loads(NIX_2_8.run("show-derivation", "-r", ".", cwd=project.root).stdout)
    (layer,) = (d for path, d in derivations.items() if path.endswith("layer-cuda-runtime.drv"))
    assert any(path.endswith("-from-conda.drv") for path in layer["inputDrvs"])


def test_with_cudnn_a_missing_package_is_still_named(project):
    project.write("""
        name = "a"
        cuda = { version = "12.8", cudnn = "9" }
        python.packages = ["six==0.0.0.1"]
    """)
    assert "six==0.0.0.1" in project.nixgen("lock", status=2).stderr


def test_another_11_without_archives_refuses_to_compile(project):
    report = with_toolkit(project, "11.7").edit(', "9.0"', "").nixgen("lock", status=2).stderr
    assert "nixgen.toml:11: python.extensions.saxpy: saxpy 1.0 is compiled with CUDA 11.7" in report
    assert 'Set cuda.version = "11.8"' in report
    assert "in cuda.archives" in report


@pytest.mark.parametrize(
    ("version", "files", "cause"),
    [
        ("11.1", HALF_A_COMPILER, "lack bin/cuobjdump, lib/stubs/libcuda.so\n  Add NVIDIA's cuda-"),
        ("11.2", HALF_A_COMPILER, "cuda.archives: this archive is of CUDA 11.1, not 11.2"),
        ("11.1", {"usr/share/doc/cuda/copyright": ""}, "has no program, header or library"),
        ("11.1", None, "cannot be read as a .deb or a tar archive"),
    ],
)
def test_unfit_archives_are_refused(project, server, tmp_path, version, files, cause):
    write_files(tmp_path / "tree", files or {})
    url = server.add("part.deb", as_deb(tmp_path / "tree") if files else b"no archive")
    project.write(f'name = "a"\n[cuda]\nversion = "{version}"\narchives = ["{url}"]')
    report = project.nixgen("lock", status=2).stderr
    assert "nixgen.toml:4" in report
    assert cause in report
