"""A stand-in for NVIDIA's driver library, as the test machines have no GPU."""

import subprocess

VERSION = 12345
LOAD = f"import ctypes; assert ctypes.CDLL('libcuda.so.1').stand_in_version() == {VERSION}"

# Two GPUs, of archs 8.6 and 7.5, that can only be listed.
_CODE = """
#include <string.h>
int stand_in_version(void) { return VERSION; }
int cuInit(int flags) { return 0; }
int cuDriverGetVersion(int *version) { return *version = 13000, 0; }
int cuDeviceGetCount(int *count) { return *count = 2, 0; }
int cuDeviceGetName(char *name, int size, int device) { return strcpy(name, "Stand-in"), 0; }
int cuDeviceGetAttribute(int *value, int which, int device) {
  return *value = (which == 75 ? 8 : 6) - device, 0;
}
"""


def stand_in_driver(folder):
    library = folder / "libcuda.so.580.65.06"
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-xc", "-", "-o", library],
        input=f"#define VERSION {VERSION}{_CODE}",
        text=True,
        check=True,
    )
    return library
