#include <ATen/Dispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/cuda/CUDAContext.h>
#include <ATen/ops/empty_like.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>

template <typename T>
__global__ void swiglu_kernel(int64_t count, const T *gate, const T *up, T *out) {
  int64_t index = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index < count) {
    float value = gate[index];
    out[index] = value / (1.0f + expf(-value)) * float(up[index]);
  }
}

at::Tensor swiglu(const at::Tensor &gate, const at::Tensor &up) {
  TORCH_CHECK(gate.is_cuda() && gate.device() == up.device(), "both must be on one GPU");
  TORCH_CHECK(gate.sizes() == up.sizes(), "both must have one shape");
  const c10::cuda::CUDAGuard guard(gate.device());
  at::Tensor out = at::empty_like(gate);
  const int64_t count = gate.numel(), threads = 256;
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, gate.scalar_type(), "swiglu", [&] {
    swiglu_kernel<<<count / threads + 1, threads, 0, at::cuda::getCurrentCUDAStream()>>>(
        count, gate.data_ptr<scalar_t>(), up.data_ptr<scalar_t>(), out.data_ptr<scalar_t>());
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return out;
}
