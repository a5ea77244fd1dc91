GPP := /usr/bin/g++
CC_cublasLt111 := -gencode arch=compute_75,code=sm_75 -gencode arch=compute_80,code=sm_80
NVCC := $(CUDA_HOME)/bin/nvcc $(CC_cublasLt111) -Xcompiler -fPIC -I $(CONDA_PREFIX)/include

cuda11x:
	$(NVCC) -dc csrc/kernels.cu -o kernels.o
	$(NVCC) -dlink kernels.o -o link.o
	$(GPP) -shared kernels.o link.o -L $(CUDA_HOME)/lib64 -lcudart -lcublas -lcusparse \
	  -o bitsandbytes/libbitsandbytes_cuda$(CUDA_VERSION).so
