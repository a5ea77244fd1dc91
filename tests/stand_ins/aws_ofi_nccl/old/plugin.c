#include <cuda_runtime.h>
#include <rdma/fabric.h>
#include <nccl.h>

int ncclNetPlugin_v4(void) {
  int version;
  cudaRuntimeGetVersion(&version);
  return fi_version();
}
