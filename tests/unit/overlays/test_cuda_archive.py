"""How a toolkit's .deb and tar archives are unpacked."""

import io
import tarfile

import pytest

from nixgen.overlays.steps.lib.step import BuildError
from nixgen.overlays.steps.prefix import cuda_archive
from support.projects import write_files
from support.toolkits import HALF_A_COMPILER, as_deb

PLATFORM = {"multiarch": "x86_64-linux-gnu", "cuda_target": "x86_64-linux"}
LAYOUT = cuda_archive.Layout(**PLATFORM)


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
    assert LAYOUT.place_of(name) == place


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
        list(cuda_archive.members(tmp_path / "part.deb", LAYOUT))


def test_an_archive_writes_nothing_outside_the_toolkit(tmp_path):
    with tarfile.open(tmp_path / "part.tar", "w") as tar:
        link = tarfile.TarInfo("top/include/out")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        tar.addfile(link)
        for name in ("top/include/out/a.h", "../../top/include/b.h"):
            tar.addfile(tarfile.TarInfo(name), io.BytesIO())
    cuda_archive.main(tmp_path / "out", str(tmp_path / "part.tar"), "cuda", **PLATFORM)
    written = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.h")}
    assert written == {"out/include/out/a.h", "out/include/b.h"}
