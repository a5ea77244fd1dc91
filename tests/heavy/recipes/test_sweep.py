"""The last patch of each minor release on PyPI: its setup.py runs for real, and the result loads.

Except in mpi4py, the C++ and CUDA files are replaced by a few lines. So this tests the recipes,
with their flags and checks, but not whether the real kernels compile.
"""

import pytest

MODULE = """\
#include <Python.h>
#define JOINED(a, b) a##b
#define INIT(name) JOINED(PyInit_, name)
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "trimmed"};
extern "C" __attribute__((weak, visibility("default"))) PyObject *INIT(TORCH_EXTENSION_NAME)() {
  return PyModule_Create(&module);
}"""
KERNEL = "template <int> __global__ void kernel() {}\ntemplate __global__ void kernel<0>();"
# flash-attn lists up to 72 files of kernels, a line each. The first is kept.
TRIM = rf"""
echo '{MODULE}' >"$TMPDIR/cpp"
echo '{KERNEL}' >"$TMPDIR/cu"
for kind in cpp cu; do
  find csrc -name cutlass -prune -o -name "*.$kind" -exec cp "$TMPDIR/$kind" {{}} ';'
done
awk '!/^ *"csrc.*\.cu",$/ || !seen++' setup.py >trimmed && mv trimmed setup.py
"""
# Horovod keeps only its functions that tell what it was built with. Gloo is emptied.
TRIM_HOROVOD = rf"""
{{
  echo '#define TORCH_EXTENSION_NAME mpi_lib_v2'
  echo '{MODULE}'
  echo 'extern "C" {{'
  sed -n '/^[a-z]* horovod_[a-z]*_built() {{/,/^}}/p' horovod/common/operations.cc
  grep -o '^int horovod_reduce_op_[a-z]*()' horovod/common/operations.cc | sed 's/$/{{return 0;}}/'
  echo '}}'
}} >"$TMPDIR/cc"
find horovod third_party/gloo -name '*.cc' -exec truncate --size=0 {{}} +
mv "$TMPDIR/cc" horovod/common/operations.cc
"""
# TransformerEngine uses compiled modules as it is imported. This one has a mock for each of NAMES.
MOCKING_MODULE = """\
#include <Python.h>
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "trimmed"};
static const char *mocks = R"py(
import unittest.mock
for word in "NAMES".split():
    if word.startswith("value("):  # A member of the enum before it.
        setattr(latest, word[6:], len(latest.__members__))
        latest.__members__.append(word[6:])
    else:
        latest = globals().setdefault(word, unittest.mock.MagicMock(__members__=[]))
get_cudnn_version = lambda: 99999
)py";
PyMODINIT_FUNC PyInit_transformer_engine_torch() {
  PyObject *created = PyModule_Create(&module), *names = PyModule_GetDict(created);
  return PyRun_String(mocks, Py_file_input, names, names) ? created : NULL;
}"""
TRIM_TRANSFORMER_ENGINE = rf"""
names=$(find . -name '*pybind*' -type f -exec grep -ohP '(value\()?"\w+"' {{}} + | xargs)
find csrc '(' -name '*.cpp' -o -name '*.cc' ')' -exec truncate --size=0 {{}} +
echo '{MOCKING_MODULE}' | sed "s/NAMES/$names/" >csrc/extensions/pybind.cpp
echo '{KERNEL}' >"$TMPDIR/cu"
find csrc -name '*.cu' -exec cp "$TMPDIR/cu" {{}} ';'
"""
MOCK_FLASH_ATTN = rf"""{TRIM}
echo '{MOCKING_MODULE}' >csrc/flash_attn/flash_api.cpp
sed -i 's/NAMES/varlen_bwd/; s/transformer_engine_torch/flash_attn_2_cuda/' csrc/flash_attn/*.cpp
"""

TODAY = '[cuda]\narchs = "9.0"\n[python]\nversion = "3.12"\npackages = ["torch==2.11.0"]'
OF_2023 = (
    'exclude-newer = "2024-03-01"\n[cuda]\nversion = "11.8"\narchs = "8.0"\n'
    '[python]\nversion = "3.9"\npackages = ["torch==2.0.1"]'
)
# No nvcc is to be had for this torch's CUDA, and these releases accept no other. So no op is built.
OF_2022 = 'exclude-newer = "2023-04-01"\n[python]\nversion = "3.8"\npackages = ["torch==1.13.1"]'
# Every Horovod that builds with CMake accepts this torch.
OF_2021 = (
    'exclude-newer = "2023-07-01"\nopenmpi.version = "4.1.1"\n'
    '[python]\nversion = "3.8"\npackages = ["torch==1.8.1"]'
)

DEEPSPEED = {
    **dict.fromkeys(["0.3.16", "0.4.5", "0.5.10", "0.6.7", "0.7.7", "0.8.3"], OF_2022),
    **dict.fromkeys(["0.9.5", "0.10.3", "0.11.2", "0.12.6"], OF_2023),
    "0.13.5": OF_2023.replace("2024-03-01", "2024-04-01"),
    **dict.fromkeys(["0.14.5", "0.15.4", "0.16.9", "0.17.6", "0.18.9", "0.19.9", "0.20.4"], TODAY),
}
FLASH_ATTN = [
    *("0.2.8", "1.0.9", "2.0.9", "2.1.2.post3", "2.2.5", "2.3.6", "2.4.3.post1", "2.5.9.post1"),
    *("2.6.3", "2.7.4.post1", "2.8.3.post2"),
]
HOROVOD = ["0.20.3", "0.21.3", "0.22.1", "0.23.0", "0.24.3", "0.25.0", "0.26.1", "0.27.0", "0.28.1"]

# By the torch that each is built with.
TRANSFORMER_ENGINE = {
    **dict.fromkeys(["1.9.0", "1.10.0", "1.11.0", "1.12.0", "1.13.0", "2.1.0", "2.2.0"], "2.8.0"),
    **dict.fromkeys(["2.3.0", "2.4.0", "2.5.0", "2.6.0.post1", "2.7.0", "2.8.0"], "2.8.0"),
    **dict.fromkeys(["2.9.0", "2.10.0", "2.11.0", "2.12.0"], "2.11.0"),
    **dict.fromkeys(["2.13.0", "2.14.1", "2.15.0", "2.16.1"], "2.8.0"),
    **dict.fromkeys(["2.17.1", "2.18.0", "2.19.0", "2.20.2"], "2.11.0"),
    "2.21.0": "2.15.0",
}


def checked(project, stack, name, version, table, built=None):
    """Builds the extension, or its part `built`, and its check. Returns how the lock plans it."""
    built = built or name
    extension = f'[python.extensions.{name}]\nversion = "{version}"\n{table}'
    project.write(files={"nixgen.toml": f'name = "a"\n{stack}\n{extension}\n'.encode()})
    project.nixgen("lock")
    project.nix_build(f".#checks.x86_64-linux.{built}", "--no-link")
    return project.lock["python"]["packages"][built]["build"]


@pytest.mark.parametrize("version", DEEPSPEED)
def test_deepspeed(project, version):
    stack = DEEPSPEED[version]
    build = checked(project, stack, "deepspeed", version, f"pre-build = '''{TRIM}'''")
    assert {*build["loads"]} == ({"deepspeed"} if stack == OF_2022 else {"cpu_adam", "fused_adam"})


@pytest.mark.parametrize("version", FLASH_ATTN)
def test_flash_attn(project, version):
    stack = TODAY.replace("9.0", "8.0")
    build = checked(project, stack, "flash-attn", version, f"pre-build = '''{TRIM}'''")
    assert build["kernels"] and len(build["imports"]) == 2


@pytest.mark.parametrize("version", ["3.1.6", "4.0.3", "4.1.2"])
def test_mpi4py(project, version):
    stack = 'openmpi.version = "5.0.8"\n[python]\nversion = "3.12"'
    assert "mpi4py.MPI" in checked(project, stack, "mpi4py", version, 'env.CFLAGS = "-O0"')["loads"]


@pytest.mark.parametrize("version", HOROVOD)
def test_horovod(project, version):
    # The recipe's flags would have each empty file read C++'s headers.
    table = f"env.CXXFLAGS = '-w'\npre-build = '''{TRIM_HOROVOD}'''"
    assert {*checked(project, OF_2021, "horovod", version, table)["loads"]} == {"gloo", "mpi"}


@pytest.mark.parametrize("version", TRANSFORMER_ENGINE)
def test_transformer_engine(project, version):
    stack = TODAY.replace("2.11.0", TRANSFORMER_ENGINE[version])
    if version in ("2.13.0", "2.14.1", "2.15.0", "2.16.1"):
        stack = stack.replace("[cuda]", '[cuda]\nlibraries = ["nvrtc"]')
    if version == "2.21.0":
        stack = stack.replace("[cuda]", '[cuda]\nlibraries = ["curand"]')
    table = f"pre-build = '''{TRIM_TRANSFORMER_ENGINE}'''"
    if version in ("1.9.0", "1.10.0", "1.11.0"):
        # They require flash-attn.
        table += "\n[python.extensions.flash-attn]\nversion = '2.4.2'"
        table += f"\npre-build = '''{MOCK_FLASH_ATTN}'''"
    build = checked(
        project, stack, "transformer-engine", version, table, "transformer-engine-torch"
    )
    assert [*build["imports"], *build.get("loads", ())] == ["transformer_engine.pytorch"]
    assert "Guessing wheel URL" not in project.nixgen("log", "transformer-engine-torch").stdout
