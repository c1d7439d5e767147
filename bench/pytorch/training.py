"""Trains a transformer so small that the host sets the pace.

For each line of input it takes some steps, and prints the microseconds of the median one.
"""

import statistics
import sys
import time

import torch

STEPS = 9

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


for _ in sys.stdin:
    print("RESULT", 1e6 * statistics.median(step() for _ in range(STEPS)), flush=True)
