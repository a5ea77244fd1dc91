"""Wheels and sdists of many kinds, in one image."""

import pytest

from support import drivers


@pytest.fixture(scope="module")
def image(packages):
    return packages.image


def python(podman, image, code, **arguments):
    return podman.run(image, "python", "-c", code, **arguments)


def test_an_sdist_builds_with_its_own_locked_requirements(packages, image, podman):
    assert "helper==1.0" in packages.lock["python"]["packages"]["native"]["build-requires"]
    code = "import docopt, helper, native; print(native.__doc__, 'beside', helper.VERSION)"
    assert python(podman, image, code) == "built with helper 1.0 beside 2.0"
    assert "No module named 'setuptools'" in python(podman, image, "import setuptools", status=1)


def test_wheels_need_no_override(image, podman):
    script = """
        python -c 'import cv2, numpy; print(cv2.blur(numpy.ones((3, 3)), (2, 2)).sum())'
        python -c 'import os, shared.left, shared.right; print(os.environ["ODD"])'
        cat "$(odd)/share/odd/data.txt"
        ninja --version >/dev/null
    """
    assert podman.shell(image, script).split() == ["9.0", "seen", "data"]


def test_python_finds_its_packages_by_any_of_its_names(image, podman):
    podman.shell(image, "for folder in /bin /usr/bin; do $folder/python -c 'import numpy'; done")


def test_no_import_has_to_compile_bytecode(image, podman):
    log = podman.run(image, "python", "-v", "-c", "import json, native, numpy")
    assert log.count(".pyc matches ") > 50
    assert "could not create" not in log


def test_pip_installs_in_a_venv(image, podman, server):
    script = """
        python -m venv ~/venv
        ~/venv/bin/pip install --no-index /wheels/helper-2.0*
        ~/venv/bin/python -c 'import helper'
    """
    server.folder.chmod(0o755)
    podman.shell(image, script, options=["--volume", f"{server.folder}/index/helper:/wheels:ro"])


OPEN_BY_SONAME = """
import ctypes
for name in ("libnvrtc.so.12", "libnccl.so.2"):
    ctypes.CDLL(name)
version = ctypes.c_int()
ctypes.CDLL("libnccl.so.2").ncclGetVersion(ctypes.byref(version))
mapped = {line.split()[-1] for line in open("/proc/self/maps") if "/nvidia/" in line}
print(version.value, *sorted(mapped))
"""


def test_cuda_libraries_open_by_soname_in_the_image_and_on_the_host(packages, image, podman):
    loaded = python(podman, image, OPEN_BY_SONAME)
    assert loaded.startswith("21801 ")
    for folder in ("cuda_nvrtc", "nccl"):
        assert f"/nix/python/lib/python3.12/site-packages/nvidia/{folder}/lib/" in loaded
    on_host = packages.run_in_env("python", "-c", OPEN_BY_SONAME)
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
