#include <dlfcn.h>
#include <stdio.h>

#include "nccl.h"

__global__ void reduce(float *value) { *value += 1; }

int ncclGetVersion(int *version) { return *version = CODE, 0; }

// Like NCCL, it takes sockets unless a plugin with one of its interfaces opens and starts.
extern "C" int ncclCommInitAll(void *, int, const int *) {
  void *plugin = dlopen("libnccl-net.so", RTLD_NOW);
  const char *interface = CODE < 21900 ? "ncclNetPlugin_v4" : "ncclNetPlugin_v10";
  bool has_started = plugin && dlsym(plugin, interface) &&
                     ((bool (*)(void))dlsym(plugin, "stand_in_init"))();
  fprintf(stderr, "NCCL INFO Using network %s\n", has_started ? "Libfabric" : "Socket");
  return 0;
}

extern "C" int ncclCommDestroy(void *) { return 0; }
