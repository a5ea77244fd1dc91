#include <cuda_runtime.h>
#include <rdma/fabric.h>
#include <hwloc.h>

extern "C" int ncclNetPlugin_v10(void) {
  int version;
  cudaRuntimeGetVersion(&version);
  hwloc_get_api_version();
  return fi_version();
}
