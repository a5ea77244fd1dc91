#include <cuda_runtime.h>
#include <rdma/fabric.h>
#include <nccl_net.h>
#include <stddef.h>

int ncclNetPlugin_v4(void) {
  int version;
  cudaRuntimeGetVersion(&version);
  struct request { int version; } request = {fi_version()};
  return container_of(&request.version, struct request, version)->version;
}
