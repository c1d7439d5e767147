// A probe that sorts accesses to global memory by how far they lie from that of the lane before:
// gpucc --gpucc-probe=strides.cu nvcc app.cu

#include <gpuprof_probe.cuh>

GPUPROF_PROBE_HISTOGRAM(stride, "Accesses by their distance from the previous lane's, in elements", zero, one,
                        up_to_4, up_to_32, more);
GPUPROF_PROBE_MAXIMUM(longest_stride, "The greatest such distance");

GPUPROF_ON_INSTRUCTION(memory, global, at) {
  const uint32_t earlier = at.lanes & ((1U << at.lane()) - 1);
  const uint64_t previous = __shfl_sync(at.lanes, at.address, earlier != 0 ? 31 - __clz(earlier) : at.lane());
  if (earlier == 0) return;
  const uint64_t elements =
      (at.address > previous ? at.address - previous : previous - at.address) / at.bytes;
  stride::add(at, elements == 0    ? stride::zero
                  : elements == 1  ? stride::one
                  : elements <= 4  ? stride::up_to_4
                  : elements <= 32 ? stride::up_to_32
                                   : stride::more);
  longest_stride::note(at, elements);
}
