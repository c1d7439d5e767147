#include <cstdint>

#include "workload/cuda_checks.cuh"
#include "workload/known_kernels.h"

namespace {

constexpr int kBlock = 256;
constexpr int kBlocks = KNOWN_THREADS / kBlock;
constexpr size_t kBufferBytes = size_t{2} * KNOWN_UNROLL * KNOWN_PIECE_BYTES;

__device__ int increments;
__device__ unsigned arrivals;

struct Registers {
  float f[4];
  double d[2];
  unsigned u[4];
};

// In PTX, so that the compiler can neither fuse nor drop an instruction.
template <known_kernel kKernel>
__device__ void step(Registers& r, unsigned bits, float x, double y) {
  if constexpr (kKernel == KERNEL_FP32) {
    asm volatile("fma.rn.f32 %0, %0, %1, %1; add.rn.f32 %0, %0, %1; mul.rn.f32 %0, %0, %1;"
                 : "+f"(r.f[0])
                 : "f"(x));
  } else if constexpr (kKernel == KERNEL_FP64) {
    asm volatile("fma.rn.f64 %0, %0, %1, %1; add.rn.f64 %0, %0, %1; mul.rn.f64 %0, %0, %1;"
                 : "+d"(r.d[0])
                 : "d"(y));
  } else if constexpr (kKernel == KERNEL_FP16) {
    asm volatile("fma.rn.f16x2 %0, %0, %1, %1;" : "+r"(r.u[0]) : "r"(bits));
  } else if constexpr (kKernel == KERNEL_BF16) {
    asm volatile("fma.rn.bf16x2 %0, %0, %1, %1;" : "+r"(r.u[0]) : "r"(bits));
  } else if constexpr (kKernel == KERNEL_INTEGER) {
    asm volatile("mad.lo.u32 %0, %0, %0, %1;" : "+r"(r.u[0]) : "r"(bits));
  } else if constexpr (kKernel == KERNEL_TENSOR_FP16) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, "
        "{%0,%1,%2,%3};"
        : "+f"(r.f[0]), "+f"(r.f[1]), "+f"(r.f[2]), "+f"(r.f[3])
        : "r"(bits));
  } else if constexpr (kKernel == KERNEL_TENSOR_BF16) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, "
        "{%0,%1,%2,%3};"
        : "+f"(r.f[0]), "+f"(r.f[1]), "+f"(r.f[2]), "+f"(r.f[3])
        : "r"(bits));
  } else if constexpr (kKernel == KERNEL_TENSOR_TF32) {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, "
        "{%0,%1,%2,%3};"
        : "+f"(r.f[0]), "+f"(r.f[1]), "+f"(r.f[2]), "+f"(r.f[3])
        : "r"(bits));
  } else if constexpr (kKernel == KERNEL_TENSOR_FP64) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%2}, {%0,%1};"
                 : "+d"(r.d[0]), "+d"(r.d[1])
                 : "d"(y));
  } else if constexpr (kKernel == KERNEL_TENSOR_INT8) {
    asm volatile(
        "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, "
        "{%0,%1,%2,%3};"
        : "+r"(r.u[0]), "+r"(r.u[1]), "+r"(r.u[2]), "+r"(r.u[3])
        : "r"(bits));
  } else {
    __shared__ unsigned words[32 * 32];
    r.u[0] += static_cast<volatile unsigned*>(words)[threadIdx.x % 32 * 32];
  }
}

template <known_kernel kKernel, int kRepetitions>
__global__ void straight(Registers* all, unsigned bits, float x, double y) {
  Registers r = all[threadIdx.x];
#pragma unroll
  for (int i = 0; i < kRepetitions; ++i) step<kKernel>(r, bits, x, y);
  all[threadIdx.x] = r;
}

__global__ void fma_loop(float* out, int steps, unsigned lanes) {
  float value = out[threadIdx.x];
  if (threadIdx.x % 32 >= lanes) return;
  for (int i = 0; i < steps; ++i) value = fmaf(value, 0.999F, 0.5F);
  out[threadIdx.x] = value;
}

__global__ void increment() { ++increments; }

__global__ void copy(const uint4* from, uint4* to) {
  to[size_t{blockIdx.x} * kBlock + threadIdx.x] = from[size_t{blockIdx.x} * kBlock + threadIdx.x];
}

// The buffer holds zeros, so each load waits for the one before and reads the same word.
template <bool kThroughL1>
__global__ void read_again(const unsigned* words, int times) {
  unsigned index = blockIdx.x * kBlock + threadIdx.x;
  for (int i = 0; i < times; ++i) index += kThroughL1 ? __ldca(words + index) : __ldcg(words + index);
  if (index == UINT32_MAX) increments = 0;
}

__global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

// Its only branch splits every warp. The halves are too long to be predicated.
__global__ void diverge(Registers* all, float x, double y) {
  Registers r = all[threadIdx.x];
  if (threadIdx.x % 2 == 0) {
#pragma unroll
    for (int i = 0; i < KNOWN_UNROLL; ++i) step<KERNEL_FP32>(r, 0, x, y);
    all[threadIdx.x].f[0] = r.f[0];
    return;
  }
#pragma unroll
  for (int i = 0; i < KNOWN_UNROLL; ++i) step<KERNEL_FP64>(r, 0, x, y);
  all[threadIdx.x].d[0] = r.d[0];
}

__device__ unsigned meetings;

__device__ uint64_t nanoseconds() {
  uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void meet(uint64_t limit) {
  const unsigned both = atomicAdd(&arrivals, 1) / 2 * 2 + 2;
  for (const uint64_t start = nanoseconds(); *static_cast<volatile unsigned*>(&arrivals) < both;) {
    if (nanoseconds() - start > limit) return;
  }
  atomicAdd(&meetings, 1);
}

template <class T>
T* buffer(int which) {
  static char* const kMemory = [] {
    char* memory = nullptr;
    CHECK(cudaMalloc(&memory, 3 * kBufferBytes));
    CHECK(cudaMemset(memory, 0, 3 * kBufferBytes));
    return memory;
  }();
  return reinterpret_cast<T*>(kMemory + which * kBufferBytes);
}

template <int kKernel = KERNEL_FP32>
void launch_straight(known_kernel kernel, int repetitions) {
  if constexpr (kKernel < KERNEL_ONE_BANK) {
    if (kernel != kKernel) return launch_straight<kKernel + 1>(kernel, repetitions);
  }
  constexpr auto kThis = static_cast<known_kernel>(kKernel);
  const auto function =
      repetitions == KNOWN_UNROLL ? straight<kThis, KNOWN_UNROLL> : straight<kThis, 2 * KNOWN_UNROLL>;
  function<<<kBlocks, kBlock>>>(buffer<Registers>(2), 0, 1, 1);
}

void launch_at_quarter_occupancy() {
  cudaDeviceProp gpu{};
  CHECK(cudaGetDeviceProperties(&gpu, 0));
  // So much shared memory that a multiprocessor holds one block.
  const auto shared = static_cast<int>(gpu.sharedMemPerBlockOptin);
  CHECK(cudaFuncSetAttribute(spin, cudaFuncAttributeMaxDynamicSharedMemorySize, shared));
  spin<<<gpu.multiProcessorCount, gpu.maxThreadsPerMultiProcessor / 4, shared>>>(10'000'000);
}

}  // namespace

void launch_known_kernel(known_kernel kernel, int repetitions) {
  switch (kernel) {
    case KERNEL_FMA_2_TO_THE_33:
      fma_loop<<<1 << 12, 1 << 8>>>(buffer<float>(2), 1 << 13, 32);
      break;
    case KERNEL_INCREMENT:
      increment<<<1, 1>>>();
      break;
    case KERNEL_ONE_LANE:
    case KERNEL_UNIFORM_LOOP:
      fma_loop<<<1024, kBlock>>>(buffer<float>(2), repetitions, kernel == KERNEL_ONE_LANE ? 1 : 32);
      break;
    case KERNEL_COPY:
      copy<<<KNOWN_PIECE_BYTES / sizeof(uint4) / kBlock * repetitions, kBlock>>>(buffer<uint4>(0),
                                                                                 buffer<uint4>(1));
      break;
    case KERNEL_READ_FOUR_TIMES:
      read_again<true><<<4096, kBlock>>>(buffer<unsigned>(0), 4);
      break;
    case KERNEL_READ_FROM_L2:
      read_again<false><<<1024, kBlock>>>(buffer<unsigned>(0), 1000);
      break;
    case KERNEL_QUARTER_OCCUPANCY:
      launch_at_quarter_occupancy();
      break;
    case KERNEL_DIVERGENT_BRANCH:
      diverge<<<kBlocks, kBlock>>>(buffer<Registers>(2), 1, 1);
      break;
    default:
      launch_straight(kernel, repetitions);
  }
  CHECK(cudaPeekAtLastError());
}

int increments_so_far() {
  int count = 0;
  CHECK(cudaMemcpyFromSymbol(&count, increments, sizeof count));
  return count;
}

int run_kernels_that_meet(int seconds) {
  unsigned count = 0;
  CHECK(cudaMemcpyToSymbol(meetings, &count, sizeof count));
  CHECK(cudaDeviceSynchronize());
  cudaStream_t streams[2];
  for (cudaStream_t& stream : streams) CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  for (cudaStream_t stream : streams) meet<<<1, 1, 0, stream>>>(seconds * 1'000'000'000ULL);
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpyFromSymbol(&count, meetings, sizeof count));
  return static_cast<int>(count == 2);
}
