#include "module.cpp"

__global__ void fill(float *out) { *out = 1; }
