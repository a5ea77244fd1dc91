"""CUDA 11: Debian's packages for 11.8, and `cuda.archives`."""

import io
import json
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

from nixgen.overlays.steps.lib.step import BuildError
from nixgen.overlays.steps.prefix import cuda_archive
from support.nixes import NIX_2_8, rebuild_sandboxed
from support.projects import write_files

HALF_A_COMPILER = {
    "usr/local/cuda-11.1/bin/nvcc": "",
    "usr/local/cuda-11.1/nvvm/bin/cicc": "",
    "usr/local/cuda-11.1/targets/x86_64-linux/include/cuda_runtime_api.h": (
        "#define CUDART_VERSION  11010"
    ),
}


def as_deb(tree):
    write_files(tree, {"DEBIAN/control": "Package: part\nVersion: 1\nArchitecture: amd64\n"})
    subprocess.run(["dpkg-deb", "-Zxz", "-z0", "--build", tree], check=True, capture_output=True)
    return Path(f"{tree}.deb").read_bytes()


def with_toolkit(project, version, archives=()):
    """The quickstart, whose line 5 lists `archives`."""
    listed = f'"{version}"\narchives = {json.dumps(list(archives))}'
    return project.copy_example("quickstart").edit('"12.8"', listed)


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


def test_11_8_refuses_gcc_13(project):
    project.write('name = "a"\n[cuda]\nversion = "11.8"\ngcc = "13"')
    report = project.nixgen("lock", status=2).stderr
    assert "nixgen.toml:4: cuda.gcc: the nvcc of CUDA 11.8 accepts GCC up to 11, not 13" in report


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


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("./usr/local/cuda-11.1/targets/x86_64-linux/lib/stubs/libcuda.so", "lib/stubs/libcuda.so"),
        ("./usr/local/cuda-11.1/nvvm/libdevice/libdevice.10.bc", "nvvm/libdevice/libdevice.10.bc"),
        ("./usr/local/cuda-11.1/lib64", None),
        ("./usr/lib/x86_64-linux-gnu/libcudnn.so.8", "lib/libcudnn.so.8"),
        ("cuda_cudart-linux-x86_64-11.7.99-archive/lib/libcudadevrt.a", "lib/libcudadevrt.a"),
        ("libcublas-linux-x86_64-11.10.3.66-archive/lib/libcublas_static.a", None),
        ("./usr/local/lib64/libcudnn.so.8", "lib/libcudnn.so.8"),
        ("include/crt/host_config.h", "include/crt/host_config.h"),
        ("./usr/lib/nvidia-cuda-toolkit/bin/gcc", None),
        ("./etc/ld.so.conf.d/cuda-11-1.conf", None),
    ],
)
def test_where_an_archives_files_go(name, place):
    assert cuda_archive.place_of(name) == place


def test_what_cupti_loads_is_there_at_run_time():
    places = ("lib/libcupti.so.11.8", "lib/libnvperf_host.so", "lib/libcupti.so")
    assert [*map(cuda_archive.prefix_of, places)] == ["cuda-runtime", "cuda-runtime", "cuda"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda deb: deb[:100], "cut off or damaged"),
        (lambda deb: deb[:-200], "cut off or damaged"),
        (lambda deb: deb[:56] + b"-60".ljust(10) + deb[66:], "cut off or damaged"),
        (lambda deb: deb.replace(b"data.tar.xz ", b"data.tar.zst"), "packed with zstd"),
    ],
)
def test_a_damaged_deb_is_refused(tmp_path, damage, cause):
    write_files(tmp_path / "tree", HALF_A_COMPILER)
    (tmp_path / "part.deb").write_bytes(damage(as_deb(tmp_path / "tree")))
    with pytest.raises(BuildError, match=cause):
        list(cuda_archive.members(tmp_path / "part.deb"))


def test_an_archive_writes_nothing_outside_the_toolkit(tmp_path):
    with tarfile.open(tmp_path / "part.tar", "w") as tar:
        link = tarfile.TarInfo("top/include/out")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        tar.addfile(link)
        for name in ("top/include/out/a.h", "../../top/include/b.h"):
            tar.addfile(tarfile.TarInfo(name), io.BytesIO())
    cuda_archive.main(tmp_path / "out", str(tmp_path / "part.tar"), "cuda")
    written = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.h")}
    assert written == {"out/include/out/a.h", "out/include/b.h"}


@pytest.fixture(scope="module")
def on_debians(module_project):
    with_toolkit(module_project, "11.8").nixgen("lock")
    module_project.nixgen("build", "env")
    return module_project


def archs_of_saxpy(project):
    project.nix_build(".#checks.x86_64-linux.saxpy", "--no-link")
    (module,) = Path(project.store_path("saxpy")).rglob("*.so")
    return set(re.findall(r"sm_\d+", project.run_in_env("cuobjdump", "--list-elf", module)))


@pytest.mark.heavy
def test_a_kernel_from_11_8_has_its_archs_and_the_same_bytes_in_a_sandbox(on_debians):
    assert "release 11.8" in on_debians.run_in_env("nvcc", "--version")
    assert archs_of_saxpy(on_debians) == {"sm_80", "sm_90"}
    rebuild_sandboxed(on_debians, "saxpy")


@pytest.mark.heavy
def test_11_8_has_the_headers_that_extensions_include(on_debians):
    headers = "cublas_v2.h cufft.h curand_kernel.h cusolverDn.h cusparse.h cuda_profiler_api.h"
    headers += " nvml.h nvToolsExt.h cub/cub.cuh cuda/std/atomic thrust/sort.h cooperative_groups.h"
    script = f"printf '#include <%s>\\n' {headers} > all.cu; nvcc -M all.cu"
    found = on_debians.nixgen("shell", "--build", "saxpy", "--", "bash", "-ec", script).stdout
    assert all(f"include/{header}" in found for header in headers.split())
    assert " /usr/" not in found


@pytest.mark.heavy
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


@pytest.mark.heavy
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
