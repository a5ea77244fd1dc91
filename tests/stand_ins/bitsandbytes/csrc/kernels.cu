#include <cublas_v2.h>
#include <cusparse.h>

__global__ void fill(float *out) { *out = 1; }

extern "C" int start(cublasHandle_t *dense, cusparseHandle_t *sparse) {
  return cublasCreate(dense) || cusparseCreate(sparse);
}
