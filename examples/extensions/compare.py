"""Compares each compiled extension with plain torch. It needs a GPU."""

import torch
from causal_conv1d import causal_conv1d_fn
from deepspeed.ops.adam import DeepSpeedCPUAdam, FusedAdam
from flash_attn import flash_attn_func
from torch.nn import functional

torch.manual_seed(0)


def compare(name: str, ours: torch.Tensor, reference: torch.Tensor, tolerance: float) -> None:
    torch.testing.assert_close(ours.float(), reference, atol=tolerance, rtol=0)
    print(f"{name}: off by at most {(ours - reference).abs().max():.1e}")


def after_ten_steps(optimizer: type, start: torch.Tensor) -> torch.Tensor:
    weights = torch.nn.Parameter(start.clone())
    stepper = optimizer([weights], lr=0.01, weight_decay=0.1)
    for _ in range(10):
        weights.grad = weights.detach().sin()
        stepper.step()
    return weights.detach()


for name, optimizer, device in [
    ("fused_adam", FusedAdam, "cuda"),
    ("cpu_adam", DeepSpeedCPUAdam, "cpu"),
]:
    start = torch.randn(100_003, device=device)
    compare(
        name, after_ten_steps(optimizer, start), after_ten_steps(torch.optim.AdamW, start), 1e-4
    )

signal, weight = torch.randn(2, 64, 500, device="cuda"), torch.randn(64, 4, device="cuda")
padded = functional.conv1d(signal.double(), weight.double()[:, None], padding=3, groups=64)
compare("causal_conv1d", causal_conv1d_fn(signal, weight), padded[..., :500].float(), 1e-4)

qkv = torch.randn(3, 2, 256, 4, 64, device="cuda", dtype=torch.float16, requires_grad=True)
fused = flash_attn_func(*qkv, causal=True)
plain = functional.scaled_dot_product_attention(*qkv.float().transpose(2, 3), is_causal=True)
compare("flash_attn", fused, plain.transpose(1, 2), 5e-3)
gradients = [torch.autograd.grad(output.sum(), qkv)[0] for output in (fused, plain)]
compare("flash_attn backward", gradients[0], gradients[1].float(), 2e-2)
