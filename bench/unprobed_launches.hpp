// The launches that paired_launches sets its own beside. They are in a library that gpucc does not link, so
// gpuprof sees none of them.
#pragma once

#include <cuda_runtime.h>

// Launches a tiny kernel `count` times, with a wait for the stream after each if `waits`.
using LaunchLoop = void(int count, cudaStream_t stream, bool waits);

LaunchLoop launch_plain;
// The least that self-timing can do. It goes straight to the driver, the kernel only stores the timer twice,
// and the host only stores the clock around each call. Nobody collects either.
LaunchLoop launch_floor;
