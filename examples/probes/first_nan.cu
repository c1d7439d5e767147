// A probe that finds where NaNs come from: gpucc --gpucc-probe=first_nan.cu nvcc app.cu

#include <gpuprof_probe.cuh>

GPUPROF_PROBE_FIRST_LINE(first_nan_line, "The first line that made a NaN of numbers");
GPUPROF_PROBE_COUNTER(nans_made, "Results that were NaN though no operand was");

GPUPROF_ON_INSTRUCTION(floating, any, at) {
  if (!isnan(at.value()) || isnan(at.operand(0)) || isnan(at.operand(1)) || isnan(at.operand(2))) return;
  first_nan_line::note(at);
  nans_made::add(at);
}
