"""The compilers as builds see them, reached through `nixgen shell --build`."""

from support.compilers import COMPILE_TWICE, in_build


def test_nvcc_12_8_gives_the_same_bytes_where_the_unwrapped_one_does_not(saxpy):
    assert in_build(saxpy, COMPILE_TWICE).split() == ["1", "2"]


def test_native_means_avx2_on_every_cpu(saxpy):
    macros = in_build(saxpy, "c++ -march=native -mtune=native -dM -E -xc++ /dev/null")
    assert "__AVX2__" in macros
    assert "__AVX512" not in macros
    assert "__tune_znver" not in macros
