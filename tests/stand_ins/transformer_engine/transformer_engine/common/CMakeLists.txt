cmake_minimum_required(VERSION 3.21)
project(transformer_engine LANGUAGES CUDA CXX)

find_package(CUDAToolkit REQUIRED)
find_path(CUDNN_INCLUDE_DIR cudnn.h HINTS $ENV{CUDNN_PATH} PATH_SUFFIXES include REQUIRED)
find_library(CUDNN_LIBRARY cudnn HINTS $ENV{CUDNN_PATH} PATH_SUFFIXES lib REQUIRED)

add_library(transformer_engine SHARED core.cu)
target_include_directories(transformer_engine PRIVATE ${CUDNN_INCLUDE_DIR})
target_link_libraries(transformer_engine PUBLIC CUDA::cublas CUDA::cuda_driver CUDA::cudart ${CUDNN_LIBRARY})
install(TARGETS transformer_engine DESTINATION .)
