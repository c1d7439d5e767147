// Sums 2^27 floats in five ways, each one change from the last, and with CUB. Usage: reduction [STEP...]
// docs/studies.md takes it through gpuprof.

#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cub/device/device_reduce.cuh>
#include <functional>
#include <string>
#include <vector>

namespace {

constexpr unsigned kLength = 1U << 27U;
constexpr unsigned kThreads = 256;
constexpr int kRepeats = 20;

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "reduction: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

// One value in 16 is a 1, so that every partial sum is exact in any order.
__global__ void fill(float* values) {
  const unsigned index = blockIdx.x * kThreads + threadIdx.x;
  values[index] = index % 16 == 0 ? 1 : 0;
}

// 1. Every thread adds its value to the total.
__global__ void sum_by_atomics(const float* values, float* total) {
  atomicAdd(total, values[blockIdx.x * kThreads + threadIdx.x]);
}

// 2. A block first sums its own values, in a tree whose working threads lie ever further apart.
__global__ void sum_in_sparse_tree(const float* values, float* total) {
  __shared__ float sums[kThreads];
  sums[threadIdx.x] = values[blockIdx.x * kThreads + threadIdx.x];
  for (unsigned gap = 1; gap < blockDim.x; gap *= 2) {
    __syncthreads();
    if (threadIdx.x % (2 * gap) == 0) sums[threadIdx.x] += sums[threadIdx.x + gap];
  }
  if (threadIdx.x == 0) atomicAdd(total, sums[0]);
}

__device__ void add_block_to(float* total, float sum) {
  __shared__ float sums[kThreads];
  sums[threadIdx.x] = sum;
  for (unsigned half = kThreads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(total, sums[0]);
}

// 3. The working threads are neighbours, so whole warps rest.
__global__ void sum_in_dense_tree(const float* values, float* total) {
  add_block_to(total, values[blockIdx.x * kThreads + threadIdx.x]);
}

// 4. A thread sums many values before the tree.
__global__ void sum_many_per_thread(const float* values, float* total) {
  float sum = 0;
#pragma unroll 1
  for (unsigned i = blockIdx.x * kThreads + threadIdx.x; i < kLength; i += gridDim.x * kThreads)
    sum += values[i];
  add_block_to(total, sum);
}

// 5. It loads four at a time.
__global__ void sum_vectors(const float4* values, float* total) {
  float sum = 0;
  for (unsigned i = blockIdx.x * kThreads + threadIdx.x; i < kLength / 4; i += gridDim.x * kThreads) {
    const float4 four = values[i];
    sum += four.x + four.y + four.z + four.w;
  }
  add_block_to(total, sum);
}

// False if the sum is wrong.
bool time_step(const std::string& name, const std::function<void()>& sum, float* total) {
  cudaEvent_t start = nullptr;
  cudaEvent_t end = nullptr;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&end));
  check(cudaMemset(total, 0, sizeof(float)));
  sum();
  float result = 0;
  check(cudaMemcpy(&result, total, sizeof result, cudaMemcpyDeviceToHost));
  nvtxRangePushA("work");
  check(cudaEventRecord(start));
  for (int i = 0; i < kRepeats; ++i) sum();
  check(cudaGetLastError());
  check(cudaEventRecord(end));
  check(cudaEventSynchronize(end));
  nvtxRangePop();
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start, end));
  const bool is_right = result == kLength / 16;
  std::printf("step %s: %.4f ms, %s\n", name.c_str(), milliseconds / kRepeats, is_right ? "right" : "WRONG");
  return is_right;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> names = {"1", "2", "3", "4", "5", "cub"};
  const std::vector<std::string> chosen = argc > 1 ? std::vector<std::string>(argv + 1, argv + argc) : names;
  for (const std::string& name : chosen) {
    if (std::count(names.begin(), names.end(), name) > 0) continue;
    std::fprintf(stderr, "usage: reduction [STEP...], with each from 1 to 5, or cub\n");
    return 2;
  }

  float* values = nullptr;
  float* total = nullptr;
  void* scratch = nullptr;
  size_t scratch_bytes = 0;
  int multiprocessors = 0;
  check(cudaMalloc(&values, kLength * sizeof(float)));
  check(cudaMalloc(&total, sizeof(float)));
  check(cub::DeviceReduce::Sum(nullptr, scratch_bytes, values, total, kLength));
  check(cudaMalloc(&scratch, scratch_bytes));
  check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  constexpr unsigned kBlocks = kLength / kThreads;
  const unsigned few_blocks = 16 * multiprocessors;
  fill<<<kBlocks, kThreads>>>(values);

  const std::function<void()> steps[] = {
      [&] { sum_by_atomics<<<kBlocks, kThreads>>>(values, total); },
      [&] { sum_in_sparse_tree<<<kBlocks, kThreads>>>(values, total); },
      [&] { sum_in_dense_tree<<<kBlocks, kThreads>>>(values, total); },
      [&] { sum_many_per_thread<<<few_blocks, kThreads>>>(values, total); },
      [&] { sum_vectors<<<few_blocks, kThreads>>>(reinterpret_cast<const float4*>(values), total); },
      [&] { check(cub::DeviceReduce::Sum(scratch, scratch_bytes, values, total, kLength)); }};
  bool are_right = true;
  for (const std::string& name : chosen)
    are_right &= time_step(name, steps[std::find(names.begin(), names.end(), name) - names.begin()], total);
  return are_right ? 0 : 1;
}
