"""The compilers as builds see them, reached through `nixgen shell --build`."""

import pytest

from nixgen.nix.jobs import parallelism
from nixgen.overlays.steps.compile.nvcc import rewritten

# With no ordinary external symbol, nvcc names things after the process and the file's time.
COMPILE_TWICE = r"""
    set -eu
    cat > generated.cu <<END
    namespace { __device__ int counter; __global__ void hidden(int *out) { *out = ++counter; } }
    template <class T> __global__ void fill(T *out) { *out = 1; }
    template <class T> void launch(T *out) { fill<<<1, 1>>>(out); hidden<<<1, 1>>>(out); }
    template void launch<int>(int *);
END
    # The wrapper's links lead to the toolkit itself.
    unwrapped=$(dirname "$(readlink "$CUDA_HOME/bin/ptxas")")/nvcc
    for compiler in nvcc "$unwrapped -arch=sm_90"; do
        for run in 1 2; do
            touch -d "200$run-01-01" generated.cu
            threads=$([ "$compiler" != nvcc ] || echo "--threads $run")
            $compiler $threads -lineinfo -dc generated.cu -o whole.o
            $compiler $threads -lineinfo -c generated.cu -o part.o
            cat whole.o part.o | sha256sum
        done | uniq | wc -l
    done
"""
OTHER_TOOLKITS = ("11.8", "12.1", "12.9", "13.0", "13.2")


@pytest.fixture(scope="module")
def saxpy(module_project):
    module_project.copy_example("quickstart").nixgen("lock")
    return module_project


def in_build(project, script):
    return project.nixgen("shell", "--build", "saxpy", "--", "bash", "-c", script).stdout


@pytest.mark.parametrize(
    "toolkit",
    ["12.8", *(pytest.param(v, marks=pytest.mark.heavy) for v in OTHER_TOOLKITS)],
)
def test_nvcc_gives_the_same_bytes_where_the_unwrapped_one_does_not(saxpy, tmp_path, toolkit):
    project = saxpy.copy_to(tmp_path).edit("12.8", toolkit)
    project.nixgen("lock")
    assert in_build(project, COMPILE_TWICE).split() == ["1", "2"]


def test_native_means_avx2_on_every_cpu(saxpy):
    macros = in_build(saxpy, "c++ -march=native -mtune=native -dM -E -xc++ /dev/null")
    assert "__AVX2__" in macros
    assert "__AVX512" not in macros
    assert "__tune_znver" not in macros


@pytest.mark.heavy
@pytest.mark.parametrize("toolkit", ['"12.8"\ngcc = "11"', '"11.8"'], ids=["12.8", "11.8"])
def test_an_extension_imports_before_and_after_a_library_from_a_newer_gcc(saxpy, tmp_path, toolkit):
    """The extension's GCC 11 has a libstdc++ too old for what GCC 14 compiles."""
    newer = """
        echo '#include <format>
        #include <iostream>
        extern "C" void greet() { std::cout << std::format("{:.1f}", 1.5L) << std::endl; }' |
            g++ -std=c++20 -shared -fPIC -xc++ - -o $0
        readelf -V $0 | grep -o 'GLIBCXX_3.4.3[0-9]' | sort | tail -1
    """
    library = tmp_path / "newer.so"
    shell = saxpy.nixgen("shell", "--build", "saxpy", "--", "bash", "-c", newer, library)
    assert shell.stdout.strip() > "GLIBCXX_3.4.29"

    older = saxpy.copy_to(tmp_path / "older").edit('"12.8"', toolkit)
    older.nixgen("lock")
    assert in_build(older, "gcc -dumpversion").startswith("11.")
    steps = ["import saxpy", f"import ctypes; ctypes.CDLL('{library}').greet()"]
    for order in (steps, steps[::-1]):
        assert older.run_in_env("python", "-c", "; ".join(order)) == "1.5"


def gencode(*pairs):
    return [f"-gencode=arch=compute_{virtual},code={code}" for virtual, code in pairs]


MANY = gencode((75, "sm_75"), (80, "sm_80"), (90, "sm_90"), (90, "compute_90"))


@pytest.mark.parametrize(
    ("given", "wanted", "passed"),
    [
        ([], ["sm_80", "sm_90"], gencode((80, "sm_80"), (90, "sm_90"))),
        (["-ptx"], ["sm_80", "sm_90"], [*gencode((80, "sm_80")), "-ptx"]),
        (["-arch=sm_80", "-t", "4", "--threads=8"], ["sm_90"], ["-arch=sm_80"]),
        (MANY, ["sm_90"], gencode((90, "sm_90"))),
        (MANY, ["sm_86", "compute_86"], gencode((80, "sm_80"), (80, "compute_80"))),
        (MANY, ["sm_90", "sm_100"], MANY),
        (["--generate-code", "arch=compute_90,code=[compute_90,sm_90]"], ["sm_90"], MANY[2:3]),
        (gencode(("90a", "sm_90a")) + MANY, ["sm_90"], gencode(("90a", "sm_90a"), (90, "sm_90"))),
        (gencode((80, "lto_80")), ["sm_90"], gencode((80, "lto_80"))),
    ],
)
def test_nvcc_narrows_a_packages_archs_but_never_adds_to_them(given, wanted, passed):
    assert rewritten(given, wanted) == passed


@pytest.mark.parametrize(
    ("gib_per_job", "gib", "cpus", "expected"),
    [
        ([], 8, 4, (4, 4)),
        ([5], 32, 64, (64, 6)),
        ([5, 4, 4], 32, 64, (64, 2)),
        ([5, 4, 4], 10, 64, (2, 1)),
        ([5], 4, 64, (1, 1)),
    ],
)
def test_compiles_that_run_together_fit_the_memory(gib_per_job, gib, cpus, expected):
    assert parallelism(gib_per_job, gib, cpus) == expected


def test_a_compile_takes_fewer_jobs_where_memory_is_short(saxpy, tmp_path):
    assert int(in_build(saxpy, "echo $MAX_JOBS")) > 1
    overlay = """final: prev: {
      extensions.saxpy = prev.extensions.saxpy.override { gibPerJob = 100000; };
    }"""
    hungry = saxpy.copy_to(tmp_path).write(files={"hungry.nix": overlay})
    hungry.edit("[image]", '[nix]\noverlays = ["hungry.nix"]\n[image]').nixgen("lock")
    assert in_build(hungry, "echo $MAX_JOBS") == "1\n"
