"""Trains a tiny Llama on one batch of random tokens, on the GPU if there is one."""

import torch
from fused_swiglu import swiglu
from transformers import LlamaConfig, LlamaForCausalLM

device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)

config = LlamaConfig(
    vocab_size=256,
    hidden_size=64,
    intermediate_size=128,
    num_hidden_layers=2,
    num_attention_heads=4,
)
model = LlamaForCausalLM(config).to(device)
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
tokens = torch.randint(config.vocab_size, (8, 32), device=device)
for step in range(30):
    loss = model(tokens, labels=tokens).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if step % 10 == 9:
        print(f"step {step + 1} on {device}: loss {loss.item():.3f}")

if device == "cuda":
    gate, up = torch.randn(2, 1000, 1001, device=device)
    torch.testing.assert_close(swiglu(gate, up), torch.nn.functional.silu(gate) * up)
    print("the fused kernel agrees with torch")
