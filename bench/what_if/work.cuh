// Work for the cases that test `gpuprof whatif`. A program makes its changes if it is given an argument.
#pragma once

#include <cuda_runtime.h>
#include <gpuprof.h>

#include <cstdio>
#include <cstdlib>

inline bool is_changed = false;

// What a part does after the change that makes it `factor` times faster.
inline int changed(int amount, int factor) { return is_changed ? amount / factor : amount; }

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
  std::exit(1);
}

// A unit of work takes about a microsecond on either side.
__host__ __device__ inline float iterate(float value, int units) {
#ifdef __CUDA_ARCH__
  constexpr int kSteps = 400;
#else
  constexpr int kSteps = 500;
#endif
  for (int step = 0; step < kSteps * units; ++step) value = value * 0.999F + 0.5F;
  return value;
}

static __device__ float gpu_result;
inline volatile float host_result;

// One block each, so that they can run side by side.
static __global__ void solve(int units) { gpu_result = iterate(gpu_result, units); }
static __global__ void filter(int units) { gpu_result = iterate(gpu_result, units); }

[[gnu::noinline]] inline void prepare(int units) { host_result = iterate(host_result, units); }
[[gnu::noinline]] inline void analyse(int units) { host_result = iterate(host_result + 1, units); }

// Runs a case once unmarked, which loads its kernels, and then inside a region of its name.
template <class Case>
void run_case(const char* name, int steps, Case step) {
  step();
  check(cudaDeviceSynchronize());
  const gpuprof::Region region(name);
  for (int i = 0; i < steps; ++i) step();
  check(cudaDeviceSynchronize());
}
