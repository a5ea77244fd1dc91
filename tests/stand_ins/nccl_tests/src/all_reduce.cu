#include <nccl.h>
#include <stdio.h>
#ifdef MPI_SUPPORT
#include <mpi.h>
#endif

__global__ void verify(float *value) { *value = 1; }

int main() {
  int version, ranks = 0;
  ncclGetVersion(&version);
#ifdef MPI_SUPPORT
  MPI_Init(NULL, NULL);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Finalize();
#endif
  printf("NCCL %d, %d MPI ranks\n", version, ranks);
}
