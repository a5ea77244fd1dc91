import torch

from fused_swiglu import _C


def swiglu(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    """silu(gate) * up in one kernel, for CUDA tensors. It records no gradient."""
    return _C.swiglu(gate.contiguous(), up.contiguous())
