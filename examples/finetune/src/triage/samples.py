"""Lines of job logs, by cause. A language model wrote and labelled them for this example."""

SAMPLES = {
    "memory": [
        "CUDA out of memory while allocating 2 GiB",
        "the step was killed for exceeding its memory limit",
        "cannot allocate memory for the activations",
        "a data loader worker ran out of shared memory",
        "the kernel's OOM killer ended the process",
        "not enough free memory for the optimizer's state",
        "std::bad_alloc in the tokenizer",
        "the cache of keys and values does not fit on the GPU",
    ],
    "network": [
        "connection refused by the rendezvous server",
        "NCCL timed out waiting for rank 7",
        "the remote peer reset the connection",
        "no route to the head node",
        "the InfiniBand link went down",
        "cannot resolve the name of the master host",
        "the socket closed during an allreduce",
        "the TCP store did not answer in time",
    ],
    "storage": [
        "no space left on device",
        "disk quota exceeded while saving a checkpoint",
        "no such file or directory: shard-0042.tar",
        "stale file handle on the scratch file system",
        "permission denied when opening the output folder",
        "the checkpoint file is truncated",
        "the file system is mounted read-only",
        "input/output error while reading the data set",
    ],
}
