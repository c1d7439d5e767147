"""A GPU of round figures, and kernels with the counts that the model needs."""

import re

from harness import SOURCE
from made_profiles import one_kernel

# 100 multiprocessors at 1 GHz, so a cycle is a nanosecond and 1 GB/s is a byte a cycle.
MACHINE = {
    "version": 1,
    "name": "Round GPU",
    "multiprocessors": 100,
    "warps_per_multiprocessor": 64,
    "blocks_per_multiprocessor": 32,
    "registers_per_multiprocessor": 65536,
    "shared_bytes_per_multiprocessor": 102400,
    "reserved_shared_bytes_per_block": 1024,
    "clock_ghz": 1,
    "instruction_latency_cycles": 3,
    "fp64_latency_cycles": 8,
    "special_latency_cycles": 18,
    "barrier_latency_cycles": 40,
    "shared_latency_cycles": 20,
    "l1_latency_cycles": 30,
    "l2_latency_cycles": 200,
    "dram_latency_cycles": 600,
    "shared_gb_per_s": 12800,
    "l1_gb_per_s": 12800,
    "l2_read_gb_per_s": 4000,
    "l2_write_gb_per_s": 2000,
    "dram_read_gb_per_s": 1250,
    "dram_write_gb_per_s": 800,
    "dram_copy_gb_per_s": 1000,
    "pinned_copy_gb_per_s": 40,
    "l2_scattered_reads_per_ns": 100,
    "l2_scattered_writes_per_ns": 25,
    "dram_scattered_reads_per_ns": 10,
    "dram_scattered_writes_per_ns": 4,
    "coalesced_departure_cycles": 2.5,
    "uncoalesced_departure_cycles": 1,
    "atomic_sectors_per_ns": 50,
    "contended_atomic_cycles": 2,
    "issue_per_cycle": 4,
    "fp32_per_cycle": 4,
    "integer_per_cycle": 2,
    "fp64_per_cycle": 1,
    "special_per_cycle": 0.5,
    "tensor_ops_per_cycle": 2048,
    "block_starts_per_ns": 10,
    "warp_starts_per_cycle": 1,
    "block_turnaround_cycles": 100,
    "empty_kernel_us": 1,
    "launch_us": 3,
    "launch_and_wait_us": 7,
}
GROUP = re.findall(
    r'\{"model", "(\w+)"', (SOURCE / "src" / "counters" / "catalogue" / "requested_metrics.cpp").read_text()
)
FITTED = {
    name: float(value)
    for name, value in re.findall(r"k(\w+) = ([\d.]+);", (SOURCE / "src/analysis/model/fitted.hpp").read_text())
}
WARPS = 80_000 * 8


def counted(blocks=80_000, threads=256, registers=16, shared=0, time=1000, **counts):
    warps = blocks * -(-threads // 32)
    usual = {"blocks_launched": blocks, "warps_launched": warps, "instructions": 10 * warps}
    counts = dict.fromkeys(GROUP, 0) | usual | counts
    run = one_kernel(
        blocks=blocks, threads=threads, registers=registers, shared=shared, time=time, counts=counts
    )
    run.metadata.append(["GPU name", MACHINE["name"]])
    return run


def reading(warps=WARPS, loads=4, sectors=4, **more):
    """Each warp makes `loads` loads, all of whose sectors come from DRAM."""
    requests = warps * loads
    size = 32 * sectors * requests
    lines = requests * (1 if sectors == 4 else sectors)
    counts = dict.fromkeys(["global_load_bytes", "l2_read_bytes", "dram_read_bytes"], size)
    return counted(
        global_load_requests=requests, l2_read_requests=lines, l1_wavefronts=lines, **counts | more
    )
