"""Wheels that need more than their own files: OpenCV, NVIDIA's libraries and Triton."""

import pytest

from support import drivers

MANIFEST = """
    name = "large-wheels"
    image = { devel = false, user = "trainer" }

    [python]
    packages = [
      "opencv-python", "triton==3.6.0",
      "nvidia-cuda-nvrtc-cu12==12.1.105", "nvidia-nccl-cu12==2.18.1",
    ]
"""


@pytest.fixture(scope="module")
def image(module_project):
    return module_project.write(MANIFEST).build_image()


def python(podman, image, code, **arguments):
    return podman.run(image, "python", "-c", code, **arguments)


def test_opencv_finds_the_system_libraries_that_it_links(image, podman):
    code = "import cv2, numpy; print(cv2.blur(numpy.ones((3, 3)), (2, 2)).sum())"
    assert python(podman, image, code) == "9.0"


OPEN_BY_SONAME = """
import ctypes
for name in ("libnvrtc.so.12", "libnccl.so.2"):
    ctypes.CDLL(name)
version = ctypes.c_int()
ctypes.CDLL("libnccl.so.2").ncclGetVersion(ctypes.byref(version))
mapped = {line.split()[-1] for line in open("/proc/self/maps") if "/nvidia/" in line}
print(version.value, *sorted(mapped))
"""


def test_cuda_libraries_open_by_soname_in_the_image_and_on_the_host(module_project, image, podman):
    loaded = python(podman, image, OPEN_BY_SONAME)
    assert loaded.startswith("21801 ")
    for folder in ("cuda_nvrtc", "nccl"):
        assert f"/nix/python/lib/python3.12/site-packages/nvidia/{folder}/lib/" in loaded
    on_host = module_project.run_in_env("python", "-c", OPEN_BY_SONAME)
    in_site = [
        {word.rpartition("site-packages")[2] for word in t.split()} for t in (on_host, loaded)
    ]
    assert in_site[0] == in_site[1]


TRITON_BUILDS_A_LAUNCHER = """
import os
from triton.backends.nvidia import driver
from triton.runtime.build import compile_module_from_src

assert os.getuid() == 1000 and not os.path.exists(os.path.expanduser("~/.triton"))
module = compile_module_from_src(
    '''
    #include <Python.h>
    #include "cuda.h"
    int stand_in_version(void);
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "launcher"};
    PyMODINIT_FUNC PyInit_launcher(void) {
      PyObject *created = PyModule_Create(&module);
      PyModule_AddIntConstant(created, "driver", stand_in_version());
      return created;
    }
    ''',
    "launcher", driver.library_dirs(), driver.include_dirs, driver.libraries,
)
print(module.driver, os.environ["CC"])
"""


def test_triton_finds_the_driver_and_a_compiler_without_devel(image, podman, tmp_path):
    mount = f"{drivers.stand_in_driver(tmp_path)}:/usr/lib64/libcuda.so.1:ro"
    output = python(podman, image, TRITON_BUILDS_A_LAUNCHER, options=["--volume", mount])
    assert output == f"{drivers.VERSION} gcc"
    assert podman.shell(image, "type -P g++ c++ nvcc || true; find /nix -name cc1plus") == ""
