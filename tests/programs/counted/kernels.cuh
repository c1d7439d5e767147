// Kernels whose counts follow from arithmetic. test_probed_counts_gpu.py has the sums.
#pragma once

#include <cooperative_groups.h>
#include <cuda_pipeline.h>
#include <mma.h>

__device__ float in_other_file(float x, int steps);
__device__ float without_probes(float x);

__global__ void axpy(float* data, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) data[i] = fmaf(0.5f, data[i], data[n + i]);  // axpy's line
}

__global__ void uneven(float* data) {
  double x = data[threadIdx.x];
#pragma unroll 1
  for (unsigned step = 0; step < threadIdx.x % 7; ++step) x = fma(x, 0.5, 1.0);  // uneven's loop
  data[threadIdx.x] = x;
}

__global__ void leave_early(float* data) {
  __shared__ float tile[128];
  if (threadIdx.x >= 80) return;
  tile[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = tile[79 - threadIdx.x];
}

// Its ways out lie behind its last barrier, and one before.
__global__ void thin_out(float* data) {
  if (threadIdx.x >= 48) return;
  __syncthreads();
#pragma unroll
  for (unsigned half = 16; half > 0; half /= 2) {
    if (threadIdx.x >= half) return;
    atomicAdd(reinterpret_cast<int*>(data), 1);
  }
}

__global__ void long_loop(float* data, unsigned steps) {
  float x = data[threadIdx.x];
#pragma unroll 1
  for (unsigned step = 0; step < steps; ++step) x = __fadd_rn(x, 1);
  data[threadIdx.x] = x;
}

__global__ void copy_ahead(float* data) {
#if __CUDA_ARCH__ >= 800
  __shared__ float4 tile[32];
  __pipeline_memcpy_async(tile + threadIdx.x, data + 4 * threadIdx.x, sizeof(float4));
  __pipeline_commit();
  __pipeline_wait_prior(0);
  data[128 + threadIdx.x] = tile[threadIdx.x].y;
#endif
}

__global__ void guarded(float* data) {
  float x = data[threadIdx.x];
  asm("{ .reg .pred p; setp.lt.u32 p, %1, 5; @p fma.rn.f32 %0, %0, %0, %0; @!p add.rn.f32 %0, %0, %0; }"
      : "+f"(x)
      : "r"(threadIdx.x));
  data[threadIdx.x] = x;
}

__global__ void by_table(float* data) {
  float x = data[threadIdx.x];
  asm("{ table: .branchtargets two, one, none; brx.idx %1, table;\n"
      "two: add.rn.f32 %0, %0, %0; one: add.rn.f32 %0, %0, %0; none: }"
      : "+f"(x)
      : "r"(threadIdx.x % 3));
  data[threadIdx.x] = x;
}

// More branches than registers are given to counters.
__global__ void many_branches(float* data, int rounds) {
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (unsigned i = 0; i < 50; ++i) {
      if (threadIdx.x > i) atomicAdd(reinterpret_cast<int*>(data) + i, 1);
    }
  }
}

__device__ __noinline__ float descend(float x, int depth) {
  return depth == 0 ? x : __fmul_rn(descend(__fadd_rn(x, 1), depth - 1), 0.5f);
}
__device__ float add_once(float x) { return __fadd_rn(x, 1); }
__device__ float fuse(float x) { return fmaf(x, x, 1); }
__device__ float (*choices[])(float) = {add_once, fuse};

__global__ void call(float* data) {
  data[threadIdx.x] = choices[threadIdx.x % 2](descend(data[threadIdx.x], threadIdx.x % 4));
}

#ifdef __CUDACC_RDC__
__global__ void call_far(float* data) { data[threadIdx.x] = in_other_file(data[threadIdx.x], 3); }
__global__ void call_unprobed(float* data) { data[threadIdx.x] = without_probes(data[threadIdx.x]); }
#endif

__global__ void either_space(float* data, unsigned shared_lanes) {
  __shared__ float tile[32];
  float* place = threadIdx.x < shared_lanes ? tile : data;
  asm volatile("st.f32 [%0], %1;" ::"l"(place + threadIdx.x), "f"(1.0f) : "memory");
}

__global__ void product(float* data) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  fill_fragment(a, 1);
  fill_fragment(b, 2);
  load_matrix_sync(c, data, 16, mem_row_major);
  mma_sync(c, a, b, c);
  store_matrix_sync(data, c, 16, mem_row_major);
}

__global__ void strided(float* data) {
  __shared__ float tile[32 * 4];
  tile[4 * threadIdx.x] = data[4096 + 8 * threadIdx.x];  // the strided line
  __syncwarp();
  data[threadIdx.x] = tile[0];
}

__global__ void together(float* data) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  const float x = __fadd_rn(data[grid.size() - 1 - grid.thread_rank()], 1);
  grid.sync();
  data[grid.thread_rank()] = x;
}

// It gives up after a second, and counts one flop only if the other came.
__global__ void meet(float* data, int own) {
  volatile float* flags = data;
  flags[own] = -1;
  for (const long long start = clock64(); flags[1 - own] != -1;) {
    if (clock64() - start > 2000000000) return;
  }
  data[2 + own] = __fadd_rn(data[2 + own], 1);
}

__global__ void dynamic_shared(float* data) {
  extern __shared__ float large[];
  large[20000 + threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = __fadd_rn(large[20031 - threadIdx.x], 1);
}

__global__ void make_nan(float* data) {
  const float root = sqrtf(data[threadIdx.x] * 0 + threadIdx.x - 2.5f);  // the NaN's line
  data[threadIdx.x] = fminf(root * 2, 1);
}
