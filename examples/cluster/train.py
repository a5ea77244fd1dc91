"""Fits a small network on all ranks: with NCCL where there are GPUs, and with Gloo elsewhere."""

import os
import socket

import torch
import torch.distributed as dist

# If torch imports this later, it keeps the process group alive, whose threads can abort the exit.
import torch.distributed.nn
from torch import nn
from torch.nn.parallel import DistributedDataParallel


def train(device):
    rank, size = dist.get_rank(), dist.get_world_size()
    # Every rank learns the same function, from samples of its own.
    torch.manual_seed(0)
    teacher = nn.Linear(32, 1).to(device).requires_grad_(False)
    torch.manual_seed(1 + rank)

    network = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 1)).to(device)
    model = DistributedDataParallel(network)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    for step in range(101):
        samples = torch.randn(64, 32, device=device)
        loss = nn.functional.mse_loss(model(samples), teacher(samples))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if rank == 0 and step % 25 == 0:
            print(f"step {step}: loss {loss.item():.4f}")

    # The weights are equal on all ranks only if every gradient was averaged.
    checksum = sum(weights.double().abs().sum().item() for weights in model.parameters())
    reports = [None] * size
    dist.all_gather_object(reports, (socket.gethostname(), checksum))
    if rank == 0:
        backend = dist.get_backend()
        for number, (host, theirs) in enumerate(reports):
            print(f"rank {number} of {size} on {host} with {backend}: weights {theirs:.9f}")


if torch.cuda.is_available():
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    dist.init_process_group("nccl", device_id=device)
else:
    device = torch.device("cpu")
    dist.init_process_group("gloo")
train(device)
dist.destroy_process_group()
