import os


def cuda_archs():
    return os.getenv("NVTE_CUDA_ARCHS", "75;80;89;90;100;120")
