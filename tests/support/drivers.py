"""A stand-in for NVIDIA's driver library, as the test machines have no GPU."""

import subprocess

VERSION = 12345
LOAD = f"import ctypes; assert ctypes.CDLL('libcuda.so.1').stand_in_version() == {VERSION}"

# Two GPUs, of archs 8.6 and 7.5, that can only be listed.
_CODE = """
#include <string.h>
int stand_in_version(void) { return VERSION; }
int cuInit(int flags) { return INIT_STATUS; }
int cuDriverGetVersion(int *version) { return *version = CUDA, 0; }
int cuDeviceGetCount(int *count) { return *count = 2, 0; }
int cuDeviceGetName(char *name, int size, int device) { return strcpy(name, "Stand-in"), 0; }
int cuDeviceGetAttribute(int *value, int which, int device) {
  return *value = (which == 75 ? 8 : 6) - device, 0;
}
"""


def stand_in_driver(folder, release="580.65.06", cuda=13000, init_status=0):
    library = folder / f"libcuda.so.{release}"
    defined = {"VERSION": VERSION, "CUDA": cuda, "INIT_STATUS": init_status}
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-xc", "-", "-o", library],
        input="".join(f"#define {name} {value}\n" for name, value in defined.items()) + _CODE,
        text=True,
        check=True,
    )
    return library
