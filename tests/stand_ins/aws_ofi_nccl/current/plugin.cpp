#include <cuda_runtime.h>
#include <rdma/fabric.h>
#include <hwloc.h>
#include <stdio.h>
#include <stdlib.h>

extern "C" int ncclNetPlugin_v10(void) {
  int version;
  cudaRuntimeGetVersion(&version);
  hwloc_get_api_version();
  return fi_version();
}

// The test machines have no fabric, so a variable says which provider would be found.
extern "C" bool stand_in_init(void) {
  const char *provider = getenv("STAND_IN_PROVIDER");
  if (provider) fprintf(stderr, "NCCL INFO NET/OFI Selected provider is %s, fabric is x\n", provider);
  else fputs("NCCL WARN NET/OFI No eligible providers were found\n", stderr);
  return provider;
}
