# A stand-in for NCCL's source where compiling the real one would take too long.
include makefiles/version.mk
LIBRARY = libnccl.so.$(NCCL_MAJOR).$(NCCL_MINOR).$(NCCL_PATCH)
CODE = $(shell printf %d%02d%02d $(NCCL_MAJOR) $(NCCL_MINOR) $(NCCL_PATCH))

src.build:
	mkdir -p build/lib build/include
	cp src/nccl.h build/include
	[ $(NCCL_MINOR) -ge 26 ] || touch build/include/nccl_net.h
	$(CUDA_HOME)/bin/nvcc $(NVCC_GENCODE) -DCODE=$(CODE) -shared -Xcompiler -fPIC \
	  -Xlinker -soname=libnccl.so.2 src/nccl.cu -o build/lib/$(LIBRARY)
	ln -s $(LIBRARY) build/lib/libnccl.so.2
	ln -s libnccl.so.2 build/lib/libnccl.so
