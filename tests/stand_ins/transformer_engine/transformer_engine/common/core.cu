#include <cublas_v2.h>
#include <cuda.h>
#include <cudnn.h>

__global__ void fill(float *out) { *out = 1; }

extern "C" int cudnn_major() { return cudnnGetVersion() / 10000; }
extern "C" int start(cublasHandle_t *handle) { return cuInit(0) || cublasCreate(handle); }
