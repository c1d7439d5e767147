"""Trains a small network with PyTorch, on the CPU."""

import torch

layer = torch.nn.TransformerEncoderLayer(d_model=256, nhead=8, dim_feedforward=1024, batch_first=True)
model = torch.nn.TransformerEncoder(layer, num_layers=2)
optimiser = torch.optim.AdamW(model.parameters())
batch = torch.randn(16, 64, 256)
for _ in range(60):
    optimiser.zero_grad()
    model(batch).square().mean().backward()
    optimiser.step()
