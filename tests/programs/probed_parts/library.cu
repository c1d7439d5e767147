#include "parts.cuh"
#include "workload/cuda_checks.cuh"

__device__ unsigned number;

__global__ void in_library() {
  if (blockIdx.x != 0) return;
  number = triple(number);
}

unsigned triple_twice(unsigned value) {
  CHECK(cudaMemcpyToSymbol(number, &value, sizeof value));
  for (int i = 0; i < 2; ++i) in_library<<<3, 1>>>();
  CHECK(cudaMemcpyFromSymbol(&value, number, sizeof value));
  return value;
}
