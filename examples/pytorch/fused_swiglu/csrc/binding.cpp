#include <torch/csrc/utils/pybind.h>

at::Tensor swiglu(const at::Tensor &gate, const at::Tensor &up);

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("swiglu", &swiglu); }
