"""Compiling with CUDA 11, from Debian's packages and from `cuda.archives`."""

import re
import subprocess
from pathlib import Path

import pytest

from support.nixes import rebuild_sandboxed
from support.toolkits import as_deb, with_toolkit


@pytest.fixture(scope="module")
def on_debians(module_project):
    with_toolkit(module_project, "11.8").nixgen("lock")
    module_project.nixgen("build", "env")
    return module_project


def archs_of_saxpy(project):
    project.nix_build(".#checks.x86_64-linux.saxpy", "--no-link")
    (module,) = Path(project.store_path("saxpy")).rglob("*.so")
    return set(re.findall(r"sm_\d+", project.run_in_env("cuobjdump", "--list-elf", module)))


def test_a_kernel_from_11_8_has_its_archs_and_the_same_bytes_in_a_sandbox(on_debians):
    assert "release 11.8" in on_debians.run_in_env("nvcc", "--version")
    assert archs_of_saxpy(on_debians) == {"sm_80", "sm_90"}
    rebuild_sandboxed(on_debians, "saxpy")


def test_11_8_has_the_headers_that_extensions_include(on_debians):
    headers = "cublas_v2.h cufft.h curand_kernel.h cusolverDn.h cusparse.h cuda_profiler_api.h"
    headers += " nvml.h nvToolsExt.h cub/cub.cuh cuda/std/atomic thrust/sort.h cooperative_groups.h"
    script = f"printf '#include <%s>\\n' {headers} > all.cu; nvcc -M all.cu"
    found = on_debians.nixgen("shell", "--build", "saxpy", "--", "bash", "-ec", script).stdout
    assert all(f"include/{header}" in found for header in headers.split())
    assert " /usr/" not in found


def test_another_11_compiles_from_archives_and_runs_on_condas_libraries(
    on_debians, project, server, tmp_path
):
    """11.8's files stand in for NVIDIA's of 11.7, in the layouts of its .deb and .tar.xz files."""
    toolkit = Path(on_debians.store_path("cuda"))
    top, target = tmp_path / "deb/usr/local/cuda-11.7", "targets/x86_64-linux"
    (top / target / "lib").mkdir(parents=True)
    script = f"""
        cp -r --no-preserve=mode {toolkit}/include {target}/
        cp -r {toolkit}/lib/{{stubs,*.a}} {target}/lib/
        ln -s {target}/include include
        ln -s {target}/lib lib64
        sed -i -E 's/(define CUDART_VERSION +)11080/\\111070/' include/cuda_runtime_api.h
        tar -C {toolkit} --transform 's,^,cuda_nvcc-archive/,' -cf - \
            bin/{{nvcc,crt,cudafe++,cuobjdump,fatbinary,nvlink,ptxas}} nvvm | xz -0 > "$0"
    """
    subprocess.run(["bash", "-ec", script, server.folder / "nvcc.tar.xz"], cwd=top, check=True)
    archives = [server.add("dev.deb", as_deb(tmp_path / "deb")), f"{server.url}/nvcc.tar.xz"]

    with_toolkit(project, "11.7", archives).edit(', "9.0"', "").nixgen("lock")
    assert list(project.lock["cuda-archives"]) == ["cuda"]
    assert archs_of_saxpy(project) == {"sm_80"}
    load = "import ctypes, saxpy; ctypes.CDLL('libcudart.so.11.0')"
    maps = f"{load}; print(open('/proc/self/maps').read())"
    assert "libcudart.so.11.7" in project.run_in_env("python", "-c", maps)


def test_another_11_without_archives_gives_its_libraries_once(project):
    project.write("""
        name = "a"
        cuda.version = "11.7"
        nccl.version = "2.14.3"
        python.version = "3.8"
        image.builder = "direct"
    """).nixgen("lock")
    prefixes = project.lock["prefixes"]
    holders = [name for name, keys in prefixes.items() if any("cudatoolkit-" in k for k in keys)]
    assert holders == ["cuda-runtime"]
    project.nix_build(".#checks.x86_64-linux.nccl", "--no-link")
    load = "import ctypes; print(ctypes.CDLL('libnccl.so.2') and ctypes.CDLL('libcublas.so.11'))"
    assert "libcublas" in project.run_in_env("python", "-c", load)
