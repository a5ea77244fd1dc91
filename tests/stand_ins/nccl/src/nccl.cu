#include "nccl.h"

__global__ void reduce(float *value) { *value += 1; }

int ncclGetVersion(int *version) { return *version = CODE, 0; }
