"""Sums over all ranks: through MPI, and through NCCL too where there are GPUs."""

import os
import socket

import torch
from mpi4py import MPI

world = MPI.COMM_WORLD
hosts = world.allgather(socket.gethostname())
total = world.allreduce(world.rank + 1)
if world.rank == 0:
    print(f"MPI: {world.size} ranks on {', '.join(sorted(set(hosts)))} sum to {total}")

if torch.cuda.is_available():
    os.environ.setdefault("MASTER_ADDR", hosts[0])
    os.environ.setdefault("MASTER_PORT", "29500")
    torch.cuda.set_device(world.Split_type(MPI.COMM_TYPE_SHARED).rank)
    torch.distributed.init_process_group("nccl", rank=world.rank, world_size=world.size)
    value = torch.tensor([world.rank + 1], device="cuda")
    torch.distributed.all_reduce(value)
    if world.rank == 0:
        print(f"NCCL: they sum to {value.item()}")
    torch.distributed.destroy_process_group()
