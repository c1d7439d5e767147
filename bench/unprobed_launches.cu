#include <x86intrin.h>

#include <cstdint>

#include "unprobed_launches.hpp"
#include "workload/cuda_checks.cuh"

namespace {

__device__ unsigned long long kernels_run;
__device__ uint64_t stamps[UINT16_MAX + 1][2];
volatile uint64_t host_times[UINT16_MAX + 1];

__global__ void tiny() { atomicAdd(&kernels_run, 1); }

__device__ uint64_t timer() {
  uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void tiny_stamping(uint16_t slot) {
  stamps[slot][0] = timer();
  atomicAdd(&kernels_run, 1);
  stamps[slot][1] = timer();
}

void note_time() {
  static uint16_t position = 0;
  host_times[position++] = __rdtsc();
}

}  // namespace

void launch_plain(int count, cudaStream_t stream, bool waits) {
  for (int i = 0; i < count; ++i) {
    tiny<<<1, 1, 0, stream>>>();
    if (waits) CHECK(cudaStreamSynchronize(stream));
  }
}

void launch_floor(int count, cudaStream_t stream, bool waits) {
  static uint16_t slot = 0;
  const auto launch = DRIVER(cuLaunchKernel);
  cudaFunction_t kernel = nullptr;
  CHECK(cudaGetFuncBySymbol(&kernel, reinterpret_cast<const void*>(tiny_stamping)));
  void* arguments[] = {&slot};
  for (int i = 0; i < count; ++i, ++slot) {
    note_time();
    CHECK(launch(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
    note_time();
    if (!waits) continue;
    note_time();
    CHECK(cudaStreamSynchronize(stream));
    note_time();
  }
}
