"""The compilers of the toolkits that the default run does not download."""

import pytest

from support.compilers import COMPILE_TWICE, in_build

OTHER_TOOLKITS = ("11.8", "12.1", "12.9", "13.0", "13.2")


@pytest.mark.parametrize("toolkit", OTHER_TOOLKITS)
def test_nvcc_gives_the_same_bytes_where_the_unwrapped_one_does_not(saxpy, toolkit):
    saxpy.edit("12.8", toolkit).nixgen("lock")
    assert in_build(saxpy, COMPILE_TWICE).split() == ["1", "2"]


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
