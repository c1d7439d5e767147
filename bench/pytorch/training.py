"""Trains a transformer so small that the host sets the pace, and prints the microseconds of the median step."""

import statistics
import time

import torch

WARM_UP, STEPS = 30, 250

layer = torch.nn.TransformerEncoderLayer(d_model=256, nhead=8, dim_feedforward=1024, batch_first=True)
model = torch.nn.TransformerEncoder(layer, num_layers=4).cuda()
optimiser = torch.optim.AdamW(model.parameters())
batch = torch.randn(16, 64, 256, device="cuda")


def step() -> float:
    start = time.perf_counter()
    optimiser.zero_grad()
    loss = model(batch).square().mean()
    loss.backward()
    optimiser.step()
    loss.item()
    return time.perf_counter() - start


times = [step() for _ in range(WARM_UP + STEPS)]
print("RESULT", 1e6 * statistics.median(times[WARM_UP:]))
