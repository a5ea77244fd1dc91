"""Queries the NVIDIA driver through libcuda."""

import ctypes

from attrs import frozen

from nixgen.stack.archs import Arch
from nixgen.stack.cuda import Release

_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76


@frozen
class Driver:
    cuda: Release
    """The newest CUDA release that the driver supports."""
    gpus: list[tuple[str, Arch]]


def find_driver() -> Driver | None:
    """Returns None on a host without the driver."""
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None

    def query_int(function: str, *arguments: int) -> int:
        result = ctypes.c_int()
        library[function](ctypes.byref(result), *arguments)
        return result.value

    def gpu(device: int) -> tuple[str, Arch]:
        name = ctypes.create_string_buffer(256)
        library.cuDeviceGetName(name, len(name), device)
        major = query_int("cuDeviceGetAttribute", _CAPABILITY_MAJOR, device)
        minor = query_int("cuDeviceGetAttribute", _CAPABILITY_MINOR, device)
        return name.value.decode(), Arch(major, minor)

    version = query_int("cuDriverGetVersion")
    count = 0 if library.cuInit(0) else query_int("cuDeviceGetCount")
    return Driver(Release(version // 1000, version % 1000 // 10), list(map(gpu, range(count))))
