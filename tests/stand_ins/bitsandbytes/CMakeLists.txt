cmake_minimum_required(VERSION 3.22.1)
project(bitsandbytes LANGUAGES CXX)

set(COMPUTE_BACKEND cpu CACHE STRING "")
set(COMPUTE_CAPABILITY "75;80;86" CACHE STRING "")
if(COMPUTE_BACKEND STREQUAL cuda)
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)
  add_library(library SHARED csrc/kernels.cu)
  target_link_libraries(library PUBLIC CUDA::cudart CUDA::cublas CUDA::cublasLt CUDA::cusparse)
  set_target_properties(
    library
    PROPERTIES CUDA_ARCHITECTURES "${COMPUTE_CAPABILITY}"
               CUDA_SEPARABLE_COMPILATION ON
               OUTPUT_NAME bitsandbytes_cuda${CUDAToolkit_VERSION_MAJOR}${CUDAToolkit_VERSION_MINOR}
               LIBRARY_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/bitsandbytes)
endif()
