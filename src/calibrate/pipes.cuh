// The clock, and the latency and rates of instructions.
#pragma once

#include <mma.h>

#include "calibrate/timing.cuh"

namespace gpuprof::calibrate {

inline constexpr int kChains = 8;
inline constexpr int kUnrolled = 32;

__global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

// Each advances one of a thread's chains by kInstructions instructions.
struct Fp32 {
  static constexpr int kInstructions = 1;
  float value;
  __device__ void step(const Fp32& /*next*/, const Fp32& /*after*/) { value = fmaf(value, value, 0.25f); }
};

struct Fp64 {
  static constexpr int kInstructions = 1;
  double value;
  __device__ void step(const Fp64& /*next*/, const Fp64& /*after*/) { value = fma(value, value, 0.25); }
};

struct Integer {
  static constexpr int kInstructions = 1;
  unsigned value;
  // With three changing operands, no two steps can be folded into one.
  __device__ void step(const Integer& next, const Integer& after) {
    asm volatile("lop3.b32 %0, %0, %1, %2, 0xca;" : "+r"(value) : "r"(next.value), "r"(after.value));
  }
};

struct Special {
  static constexpr int kInstructions = 1;
  float value;
  __device__ void step(const Special& /*next*/, const Special& /*after*/) {
    asm volatile("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(value));
  }
};

// On some GPUs no single pipe can take an instruction in every cycle.
struct TwoPipes {
  static constexpr int kInstructions = 2;
  float value;
  Integer other{threadIdx.x};
  __device__ void step(const TwoPipes& next, const TwoPipes& after) {
    value = fmaf(value, value, 0.25f);
    other.step(next.other, after.other);
  }
};

template <class Chain>
__device__ float result_of(const Chain& chain) {
  return static_cast<float>(chain.value);
}
inline __device__ float result_of(const TwoPipes& chain) {
  return chain.value + __uint_as_float(chain.other.value);
}
inline __device__ float result_of(const Integer& chain) { return __uint_as_float(chain.value); }

template <class Chain>
__global__ void run_chains(int rounds) {
  Chain chains[kChains];
#pragma unroll
  for (int i = 0; i < kChains; ++i)
    chains[i].value = static_cast<decltype(Chain::value)>(threadIdx.x * rounds + i);
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < kChains * kUnrolled; ++i)
      chains[i % kChains].step(chains[(i + 3) % kChains], chains[(i + 5) % kChains]);
  }
#pragma unroll
  for (const Chain& chain : chains) keep(result_of(chain));
}

template <class Chain>
double instructions_per_cycle(const Machine& machine) {
  constexpr int kRounds = 256;
  const double cycles = machine.clock_ghz *
                        nanoseconds_of([&] { run_chains<Chain><<<full_grid(machine), kThreads>>>(kRounds); });
  return machine.warps_per_multiprocessor * kRounds * kChains * kUnrolled * Chain::kInstructions / cycles;
}

inline constexpr int kTile = 16;
inline constexpr int kAccumulators = 4;

__global__ void multiply_tiles(int rounds) {
  namespace wmma = nvcuda::wmma;
  wmma::fragment<wmma::matrix_a, kTile, kTile, kTile, half, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, kTile, kTile, kTile, half, wmma::col_major> b;
  wmma::fragment<wmma::accumulator, kTile, kTile, kTile, float> sums[kAccumulators];
  wmma::fill_fragment(a, __float2half(1.0f / static_cast<float>(rounds)));
  for (int i = 0; i < b.num_elements; ++i) b.x[i] = __int2half_rn(rounds + i);
  for (int i = 0; i < kAccumulators; ++i) wmma::fill_fragment(sums[i], static_cast<float>(i));
  for (int round = 0; round < rounds; ++round) {
    for (auto& sum : sums) wmma::mma_sync(sum, a, b, sum);
  }
  for (const auto& sum : sums) {
    for (int i = 0; i < sum.num_elements; ++i) keep(sum.x[i]);
  }
}

template <class Chain>
__global__ void one_chain(int rounds, long long* cycles) {
  Chain chain{static_cast<decltype(Chain::value)>(rounds)};
  const long long start = clock64();
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < kChains * kUnrolled; ++i) chain.step(chain, chain);
  }
  keep(result_of(chain));
  *cycles = clock64() - start;
}

template <class Chain>
double latency_cycles() {
  constexpr int kRounds = 2048;
  return own_cycles_of([&](long long* cycles) { one_chain<Chain><<<1, 1>>>(kRounds, cycles); }) /
         (kRounds * kChains * kUnrolled);
}

__global__ void barriers(int count, long long* cycles) {
  const long long start = clock64();
#pragma unroll 16
  for (int i = 0; i < count; ++i) __syncthreads();
  if (threadIdx.x == 0) *cycles = clock64() - start;
}

inline void measure_pipes(Machine& machine) {
  constexpr long long kSpinCycles = 50'000'000;
  constexpr int kRounds = 2048;
  machine.clock_ghz =
      kSpinCycles / nanoseconds_of([&] { spin<<<full_grid(machine), kThreads>>>(kSpinCycles); });
  machine.instruction_latency_cycles = latency_cycles<Fp32>();
  machine.fp64_latency_cycles = latency_cycles<Fp64>();
  machine.special_latency_cycles = latency_cycles<Special>();
  machine.barrier_latency_cycles =
      own_cycles_of([&](long long* cycles) { barriers<<<1, kThreads>>>(kRounds, cycles); }) / kRounds;
  machine.fp32_per_cycle = instructions_per_cycle<Fp32>(machine);
  machine.integer_per_cycle = instructions_per_cycle<Integer>(machine);
  machine.fp64_per_cycle = instructions_per_cycle<Fp64>(machine);
  machine.special_per_cycle = instructions_per_cycle<Special>(machine);
  machine.issue_per_cycle = std::max(machine.fp32_per_cycle, instructions_per_cycle<TwoPipes>(machine));
  machine.tensor_ops_per_cycle = machine.warps_per_multiprocessor * kRounds * kAccumulators * 2 * kTile *
                                 kTile * kTile / (machine.clock_ghz * nanoseconds_of([&] {
                                                    multiply_tiles<<<full_grid(machine), kThreads>>>(kRounds);
                                                  }));
}

}  // namespace gpuprof::calibrate
