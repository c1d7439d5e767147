// The examples, and the hooks and results that they do not use.

#include "../../../examples/probes/first_nan.cu"
#include "../../../examples/probes/loop_trips.cu"
#include "../../../examples/probes/strides.cu"

GPUPROF_PROBE_COUNTER(starts, "Threads that started");
GPUPROF_PROBE_COUNTER(ends, "Threads that ended");
GPUPROF_PROBE_COUNTER(seen, "Instructions, by their hooks");
GPUPROF_PROBE_COUNTER(in_blocks, "Instructions, by their blocks");
GPUPROF_PROBE_COUNTER(shared_stored, "Bytes stored to shared memory");
GPUPROF_PROBE_MINIMUM(least_result, "The least floating-point result, times 10");

GPUPROF_ON_KERNEL_START(at) { starts::add(at); }
GPUPROF_ON_KERNEL_END(at) { ends::add(at); }
GPUPROF_ON_BASIC_BLOCK(at) { in_blocks::add(at, at.instructions); }
GPUPROF_ON_INSTRUCTION(any, any, at) { seen::add(at); }
GPUPROF_ON_INSTRUCTION(store, shared, at) { shared_stored::add(at, at.bytes); }
GPUPROF_ON_INSTRUCTION(floating, any, at) { least_result::note(at, 10 * at.value()); }
