// How fast each level of memory serves loads, stores and atomics.
#pragma once

#include "calibrate/timing.cuh"

namespace gpuprof::calibrate {

inline constexpr int kInFlight = 8;

// Each thread makes rounds x kInFlight accesses. They go on through the array, whose length is `mask` + 1,
// and wrap around.
template <class Access>
__global__ void sweep(Access access, unsigned mask, int rounds) {
  const unsigned step = gridDim.x * blockDim.x;
  unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    float values[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i, index += step) values[i] = access(index, mask);
#pragma unroll
    for (const float value : values) sum += value;
  }
  keep(sum);
}

inline __device__ float sum_of(float4 value) { return value.x + value.y + value.z + value.w; }

inline __device__ unsigned scrambled(unsigned index) {
  index *= 0x9e3779b1;
  return (index ^ index >> 15U) * 0x85ebca6b >> 4U;
}

struct ReadThroughL1 {
  const float4* array;
  __device__ float operator()(unsigned index, unsigned mask) const {
    return sum_of(__ldca(array + (index & mask)));
  }
};
struct Read {
  const float4* array;
  __device__ float operator()(unsigned index, unsigned mask) const {
    return sum_of(__ldcg(array + (index & mask)));
  }
};
struct Write {
  float4* array;
  __device__ float operator()(unsigned index, unsigned mask) const {
    __stcg(array + (index & mask), make_float4(__uint_as_float(index), 1, 2, 3));
    return 0;
  }
};
// A warp reads one line, or with a stride of a line, 32.
struct ReadWords {
  const float* array;
  unsigned stride;
  __device__ float operator()(unsigned index, unsigned mask) const {
    return __ldcg(array + (index * stride & mask));
  }
};
struct ReadAnywhere {
  const float* array;
  __device__ float operator()(unsigned index, unsigned mask) const {
    return __ldcg(array + (scrambled(index) & mask));
  }
};
struct WriteAnywhere {
  float* array;
  __device__ float operator()(unsigned index, unsigned mask) const {
    __stcg(array + (scrambled(index) & mask), 1.0f);
    return 0;
  }
};
struct Add {
  float* array;
  __device__ float operator()(unsigned index, unsigned mask) const {
    atomicAdd(array + (index & mask), 1.0f);
    return 0;
  }
};

__global__ void copy_vectors(const float4* __restrict__ from, float4* __restrict__ to) {
  const size_t index = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  to[index] = from[index];
}

__global__ void read_shared(int rounds) {
  __shared__ float words[kThreads];
  words[threadIdx.x] = 1;
  float sum = 0;
#pragma unroll 32
  for (int round = 0; round < rounds; ++round) sum += static_cast<volatile float*>(words)[threadIdx.x];
  keep(sum);
}

// Of threads.
template <class Access>
double accesses_per_ns(Access access, size_t length, size_t blocks, int threads, int rounds) {
  const auto mask = static_cast<unsigned>(length - 1);
  return static_cast<double>(blocks) * threads * rounds * kInFlight /
         nanoseconds_of([&] { sweep<<<blocks, threads>>>(access, mask, rounds); });
}

inline void measure_caches(Machine& machine, size_t l2_bytes) {
  constexpr int kRounds = 128;
  constexpr int kLargestBlock = 1024;
  constexpr size_t kInL1 = 16 << 10;
  const int grid = full_grid(machine);
  const size_t bytes = power_of_two_below(l2_bytes / 4);
  const auto vectors = allocate<float4>(bytes);
  auto* const words = reinterpret_cast<float*>(vectors.get());
  const auto gb_per_s = [&](auto access, size_t used) {
    return sizeof(float4) * accesses_per_ns(access, used / sizeof(float4), grid, kThreads, kRounds);
  };
  machine.l1_gb_per_s = gb_per_s(ReadThroughL1{vectors.get()}, kInL1);
  machine.l2_read_gb_per_s = gb_per_s(Read{vectors.get()}, bytes);
  machine.l2_write_gb_per_s = gb_per_s(Write{vectors.get()}, bytes);

  constexpr int kSharedReads = 16'384;
  machine.shared_gb_per_s = static_cast<double>(grid) * kThreads * kSharedReads * sizeof(float) /
                            nanoseconds_of([&] { read_shared<<<grid, kThreads>>>(kSharedReads); });

  // One multiprocessor alone cannot fill L2, so its own port sets the pace.
  const size_t length = bytes / sizeof(float);
  const auto cycles_per_thread = [&](unsigned stride) {
    return machine.clock_ghz /
           accesses_per_ns(ReadWords{words, stride}, length, 1, kLargestBlock, 8 * kRounds);
  };
  machine.coalesced_departure_cycles = kWarp * cycles_per_thread(1);
  machine.uncoalesced_departure_cycles = cycles_per_thread(kLineBytes / sizeof(float));

  machine.l2_scattered_reads_per_ns =
      accesses_per_ns(ReadAnywhere{words}, length, grid, kThreads, kRounds / 8);
  machine.l2_scattered_writes_per_ns =
      accesses_per_ns(WriteAnywhere{words}, length, grid, kThreads, kRounds / 8);
  machine.atomic_sectors_per_ns =
      accesses_per_ns(Add{words}, length, grid, kThreads, kRounds) * sizeof(float) / kSectorBytes;
  machine.contended_atomic_cycles = machine.clock_ghz / accesses_per_ns(Add{words}, 1, grid, kThreads, 1);
}

inline void measure_dram(Machine& machine) {
  constexpr size_t kMostBytes = size_t{1} << 30U;
  size_t free = 0;
  size_t total = 0;
  CHECKED(cudaMemGetInfo, &free, &total);
  const size_t bytes = power_of_two_below(std::min(kMostBytes, free / 3));
  const size_t length = bytes / sizeof(float4);
  const size_t blocks = length / (kThreads * kInFlight);
  const auto from = allocate<float4>(bytes);
  const auto to = allocate<float4>(bytes);
  machine.dram_write_gb_per_s =
      sizeof(float4) * accesses_per_ns(Write{from.get()}, length, blocks, kThreads, 1);
  machine.dram_read_gb_per_s =
      sizeof(float4) * accesses_per_ns(Read{from.get()}, length, blocks, kThreads, 1);
  machine.dram_copy_gb_per_s = 2.0 * bytes / nanoseconds_of([&] {
                                 copy_vectors<<<length / kThreads, kThreads>>>(from.get(), to.get());
                               });
  auto* const words = reinterpret_cast<float*>(from.get());
  machine.dram_scattered_reads_per_ns =
      accesses_per_ns(ReadAnywhere{words}, bytes / sizeof(float), blocks, kThreads, 1);
  machine.dram_scattered_writes_per_ns =
      accesses_per_ns(WriteAnywhere{words}, bytes / sizeof(float), blocks, kThreads, 1);
}

inline void measure_bus(Machine& machine) {
  constexpr size_t kBytes = 64 << 20;
  const auto on_gpu = allocate<char>(kBytes);
  void* pinned = nullptr;
  CHECKED(cudaMallocHost, &pinned, kBytes);
  machine.pinned_copy_gb_per_s =
      kBytes /
      nanoseconds_of([&] { CHECKED(cudaMemcpyAsync, on_gpu.get(), pinned, kBytes, cudaMemcpyHostToDevice); });
  CHECKED(cudaFreeHost, pinned);
}

}  // namespace gpuprof::calibrate
