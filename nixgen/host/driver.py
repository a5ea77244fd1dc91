"""NVIDIA's driver, asked as a CUDA program would."""

import ctypes

from attrs import frozen

from nixgen.stack.archs import Arch
from nixgen.stack.cuda import Release

_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76


@frozen
class Driver:
    cuda: Release
    """The newest that it serves."""
    gpus: list[tuple[str, Arch]]


def find_driver() -> Driver | None:
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None

    def number(function: str, *arguments: int) -> int:
        result = ctypes.c_int()
        library[function](ctypes.byref(result), *arguments)
        return result.value

    def gpu(device: int) -> tuple[str, Arch]:
        name = ctypes.create_string_buffer(256)
        library.cuDeviceGetName(name, len(name), device)
        major = number("cuDeviceGetAttribute", _CAPABILITY_MAJOR, device)
        minor = number("cuDeviceGetAttribute", _CAPABILITY_MINOR, device)
        return name.value.decode(), Arch(major, minor)

    version = number("cuDriverGetVersion")
    count = 0 if library.cuInit(0) else number("cuDeviceGetCount")
    return Driver(Release(version // 1000, version % 1000 // 10), list(map(gpu, range(count))))
