// A probe that counts the trips of each loop, as the compiler has left it after unrolling:
// gpucc --gpucc-probe=loop_trips.cu nvcc app.cu

#include <gpuprof_probe.cuh>

GPUPROF_PROBE_COUNTER(loop_trips, "Trips of loops, counted for each thread");
GPUPROF_PROBE_COUNTER(warp_loop_trips, "Trips of loops, counted for each warp");

GPUPROF_ON_BASIC_BLOCK(at) {
  if (!at.is_loop_header) return;
  loop_trips::add(at);
  if (at.is_first_lane()) warp_loop_trips::add(at);
}
