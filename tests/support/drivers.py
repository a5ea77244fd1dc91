"""A stand-in for NVIDIA's driver library, as the test machines have no GPU."""

import subprocess

VERSION = 12345
LOAD = f"import ctypes; assert ctypes.CDLL('libcuda.so.1').stand_in_version() == {VERSION}"


def stand_in_driver(folder):
    library = folder / "libcuda.so.580.65.06"
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-xc", "-", "-o", library],
        input=f"int stand_in_version(void) {{ return {VERSION}; }}",
        text=True,
        check=True,
    )
    return library
