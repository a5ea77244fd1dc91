# A stand-in for nccl-tests. It takes the same variables, and has no install target either.
FLAGS = $(NVCC_GENCODE) -I$(NCCL_HOME)/include -L$(NCCL_HOME)/lib -lnccl
FLAGS += -L$(CUDA_HOME)/lib64 -lcudart
ifeq ($(MPI),1)
FLAGS += -DMPI_SUPPORT -I$(MPI_HOME)/include -L$(MPI_HOME)/lib -lmpi
endif

src.build:
	mkdir -p build
	$(CUDA_HOME)/bin/nvcc src/all_reduce.cu $(FLAGS) -o build/all_reduce_perf$(NAME_SUFFIX)
