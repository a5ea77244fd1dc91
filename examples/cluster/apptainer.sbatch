#!/bin/bash
# In this folder: nixgen export -o cluster.sif && sbatch apptainer.sbatch
#SBATCH --job-name=train
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=2
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --time=15
set -euo pipefail

# This script runs on the job's first node. The port keeps apart two jobs that share it.
rendezvous=$(hostname):$((20000 + SLURM_JOB_ID % 10000))

# srun starts one torchrun on each node, and torchrun starts one rank for each GPU.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit \
  apptainer exec --nv cluster.sif \
  torchrun --nnodes="$SLURM_JOB_NUM_NODES" --nproc-per-node="${SLURM_GPUS_ON_NODE:-1}" \
  --rdzv-backend=c10d --rdzv-endpoint="$rendezvous" --rdzv-id="$SLURM_JOB_ID" \
  /workspace/train.py
