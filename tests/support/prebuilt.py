"""A small real CUDA extension, packed and published as flash-attn's are, and a stand-in torch."""

import pytest

KERNEL = r"""
#include <Python.h>
__global__ void fill(int *out) { *out = 1; }
extern "C" int torch_minor();
extern "C" int cuDriverGetVersion(int *);
void *driver = (void *)cuDriverGetVersion;
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "quick_cuda"};
PyMODINIT_FUNC PyInit_quick_cuda() {
    PyObject *made = PyModule_Create(&module);
    PyModule_AddIntConstant(made, "torch_minor", torch_minor());
    return made;
}
"""
COMPILE = """
    set -e; cd {folder}
    echo 'int torch_minor() {{ return 8; }}' | gcc -shared -fPIC -xc - -o libc10.so
    echo 'int other_name() {{ return 9; }}' | gcc -shared -fPIC -xc - -o libc10-later.so
    headers=$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')
    nvcc -c -Xcompiler -fPIC -I$headers \
        -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90a,code=sm_90a \
        -gencode arch=compute_80,code=compute_80 kernel.cu
    g++ -shared kernel.o -L. -L$CUDA_HOME/lib64 -L$CUDA_HOME/lib/stubs \
        -lc10 -lcudart_static -lcuda -o quick_cuda.so
    cuobjdump --list-elf --list-ptx quick_cuda.so > listing
"""
# A stand-in with the lines by which flash-attn 2.8's setup.py names its release's wheels.
SETUP = """
    from setuptools import setup
    PACKAGE_NAME = "quick_attn"
    BASE_WHEEL_URL = "https://github.com/lab/quick/releases/download/{tag_name}/{wheel_name}"
    def label(torch_version_raw, torch_cuda_version):
        return f"{torch_cuda_version.major}", f"{torch_version_raw.major}.{torch_version_raw.minor}"
    import torch
    setup(name=PACKAGE_NAME, version="1.0", install_requires=["torch"])
"""
RELEASE = "lab/quick/releases/download/v1.0"


def wheel_name(label="cu12torch2.8cxx11abiTRUE", tag="cp312-cp312-linux_x86_64"):
    return f"quick_attn-1.0{label and '+'}{label}-{tag}.whl"


def with_pypis_torch(name, version):
    return (
        'name = "a"\ncuda.archs = ["8.0", "9.0"]\nimage = { builder = "direct", devel = false }\n'
        '[python]\nversion = "3.11"\npackages = ["torch==2.10.0"]\n'
        f'[python.extensions.{name}]\nversion = "{version}"\nprebuilt = true\n'
    )


class Publisher:
    """Serves an index with torch and quick-attn's source, and GitHub's place for its wheels."""

    def __init__(self, server, compiled):
        self.server, self.compiled = server, compiled
        for version, library in (("2.8.0", "libc10.so"), ("2.9.0", "libc10-later.so")):
            files = {"torch/__init__.py": "", "torch/lib/libc10.so": self._read(library)}
            server.add_wheel("torch", f"{version}+cu128", files=files)
        server.add_wheel("helper", "1.0", files={"helper.py": ""})
        self.index = server.add_sdist("quick-attn", "1.0", {"setup.py": SETUP, "kernel.cu": KERNEL})
        self.add(f"{RELEASE}/{wheel_name()}")

    def _read(self, name):
        return (self.compiled / name).read_bytes()

    def wheel(self, name="quick-attn", version="1.0", files=None):
        module = {"quick_cuda.so": self._read("quick_cuda.so"), "quick_attn.py": "import helper"}
        requires, tag = ["torch", "helper"], "cp312-cp312-linux_x86_64"
        self.server.add_wheel(name, version, requires, files or module, "staging", tag)
        stem = f"{name.replace('-', '_')}-{version}"
        return (self.server.folder / f"staging/{name}/{stem}-{tag}.whl").read_bytes()

    def add(self, path, **changes):
        return self.server.add(path, self.wheel(**changes))

    def manifest(self, table, torch="2.8.0", archs='"8.6", "9.0"', rest=""):
        """Its line 8 is the first of the extension's table."""
        return (
            f'name = "a"\nmirrors.github = "{self.server.url}"\n'
            + (f"cuda.archs = [{archs}]\n" if archs else "\n")
            + f'python.packages = ["torch=={torch}"]\npython.indexes = ["{self.index}"]\n'
            'image = { builder = "direct", devel = false }\n'
            f"[python.extensions.quick-attn]\n{table}\n{rest}"
        )


@pytest.fixture(scope="module")
def publisher(server, locked_quickstart, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiled")
    (folder / "kernel.cu").write_text(KERNEL)
    locked_quickstart.nixgen("run", "bash", "-c", COMPILE.format(folder=folder))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NIXGEN_MIRROR_GITHUB", server.url)
        yield Publisher(server, folder)
