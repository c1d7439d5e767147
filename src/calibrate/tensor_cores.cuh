// The tensor cores' best rate for each type of input. Hopper reaches it only through wgmma.
#pragma once

#include "calibrate/timing.cuh"

namespace gpuprof::calibrate {

enum class Input { fp16, bf16, tf32, int8, fp8 };

inline constexpr int kProductsInRound = 4;

__host__ __device__ constexpr int depth_of(Input input) {
  return input == Input::tf32 ? 8 : input == Input::int8 || input == Input::fp8 ? 32 : 16;
}

#define GPUPROF_FOUR(sums, i) "+r"(sums[i]), "+r"(sums[(i) + 1]), "+r"(sums[(i) + 2]), "+r"(sums[(i) + 3])
#define GPUPROF_SIXTEEN(sums, i) GPUPROF_FOUR(sums, i), GPUPROF_FOUR(sums, (i) + 4), GPUPROF_FOUR(sums, (i) + 8), GPUPROF_FOUR(sums, (i) + 12)

// Each product is 16 x 8 x depth_of(kInput).
template <Input kInput>
__global__ void multiply_in_warps([[maybe_unused]] int rounds, [[maybe_unused]] unsigned bits) {
#if __CUDA_ARCH__ >= 800
#define GPUPROF_MMA(form) \
  asm volatile("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %4, %4, %4}, {%4, %4}, {%0, %1, %2, %3};" : GPUPROF_FOUR(sums, i) : "r"(bits))
  unsigned sums[4 * kProductsInRound] = {};
#pragma unroll 4
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < 4 * kProductsInRound; i += 4) {
      if constexpr (kInput == Input::bf16) GPUPROF_MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
      if constexpr (kInput == Input::tf32) GPUPROF_MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
      if constexpr (kInput == Input::int8) GPUPROF_MMA("m16n8k32.row.col.s32.s8.s8.s32");
    }
    // Or the compiler would see that all sums are the same.
    if (round == 0) sums[0] += 1, sums[4] += 2, sums[8] += 3;
  }
  for (const unsigned sum : sums) keep(__uint_as_float(sum));
#undef GPUPROF_MMA
#endif
}

// Each product is 16 x 8 x 8 from Hopper on, and 8 x 8 x 4 before.
__global__ void multiply_doubles([[maybe_unused]] int rounds, [[maybe_unused]] double value) {
#if __CUDA_ARCH__ >= 800
  double sums[kProductsInRound][4] = {{0}, {1}, {2}, {3}};
#pragma unroll 4
  for (int round = 0; round < rounds; ++round) {
    for (auto& sum : sums) {
#if __CUDA_ARCH__ >= 900
      asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %4, %4, %4}, {%4, %4}, {%0, %1, %2, %3};"
                   : "+d"(sum[0]), "+d"(sum[1]), "+d"(sum[2]), "+d"(sum[3]) : "d"(value));
#else
      asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%2}, {%0, %1};" : "+d"(sum[0]), "+d"(sum[1]) : "d"(value));
#endif
    }
  }
  for (const auto& sum : sums) keep(static_cast<float>(sum[0] + sum[1] + sum[2] + sum[3]));
#endif
}

// Each product is 64 x 128 x depth_of(kInput), and takes four warps.
template <Input kInput>
__global__ void multiply_in_warp_groups([[maybe_unused]] int rounds, [[maybe_unused]] unsigned bits) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define GPUPROF_WGMMA(form, options) \
  asm volatile("wgmma.mma_async.sync.aligned." form " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
               "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, " \
               "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
               "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, " \
               "{%64, %65, %66, %67}, %68, 1" options ";" \
               : GPUPROF_SIXTEEN(sums, 0), GPUPROF_SIXTEEN(sums, 16), GPUPROF_SIXTEEN(sums, 32), GPUPROF_SIXTEEN(sums, 48) \
               : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(descriptor))
  constexpr int kWords = 1024;
  __shared__ alignas(kLineBytes) unsigned right[kWords];
  for (int i = threadIdx.x; i < kWords; i += blockDim.x) right[i] = bits;
  asm volatile("fence.proxy.async;" : : : "memory");
  __syncthreads();
  // In units of 16 bytes: its address, and the steps between tiles of 128 bytes along the depth and the columns.
  const uint64_t descriptor = __cvta_generic_to_shared(right) >> 4U & 0x3fffU | 8ULL << 16U | 16ULL << 32U;
  const unsigned lane = threadIdx.x % kWarp;
  const unsigned left[] = {right[lane], right[lane + 32], right[lane + 64], right[lane + 96]};
  unsigned sums[64] = {};
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    asm volatile("wgmma.fence.sync.aligned;" : : : "memory");
#pragma unroll
    for (int i = 0; i < kProductsInRound; ++i) {
      if constexpr (kInput == Input::fp16) GPUPROF_WGMMA("m64n128k16.f32.f16.f16", ", 1, 1, 0");
      if constexpr (kInput == Input::bf16) GPUPROF_WGMMA("m64n128k16.f32.bf16.bf16", ", 1, 1, 0");
      if constexpr (kInput == Input::tf32) GPUPROF_WGMMA("m64n128k8.f32.tf32.tf32", ", 1, 1");
      if constexpr (kInput == Input::int8) GPUPROF_WGMMA("m64n128k32.s32.s8.s8", "");
      if constexpr (kInput == Input::fp8) GPUPROF_WGMMA("m64n128k32.f32.e4m3.e4m3", ", 1, 1");
    }
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : : : "memory");
  }
  for (const unsigned sum : sums) keep(__uint_as_float(sum));
#undef GPUPROF_WGMMA
#endif
}

#undef GPUPROF_SIXTEEN
#undef GPUPROF_FOUR

// `size` is the M x N x K of one warp's part of a product.
template <class Operand>
double tensor_ops_per_cycle(const Machine& machine, void (*kernel)(int, Operand), Operand operand, int size) {
  constexpr int kRounds = 256;
  const double nanoseconds = nanoseconds_of([&] { kernel<<<full_grid(machine), kThreads>>>(kRounds, operand); });
  return 2.0 * size * kProductsInRound * kRounds * machine.warps_per_multiprocessor / (machine.clock_ghz * nanoseconds);
}

// A type that it cannot measure keeps the rate 0. The FP16 rate of WMMA must be known.
inline void measure_tensor_cores(Machine& machine, int major_version) {
  // Small and positive in every type.
  constexpr unsigned kBits = 0x20202020;
  const auto of_warps = [&](auto kernel, Input input) { return tensor_ops_per_cycle(machine, kernel, kBits, 16 * 8 * depth_of(input)); };
  const auto of_groups = [&](auto kernel, Input input) { return tensor_ops_per_cycle(machine, kernel, kBits, 16 * 128 * depth_of(input)); };
  machine.tensor_fp16_ops_per_cycle = machine.tensor_ops_per_cycle;
  if (major_version < 8) return;
  machine.tensor_fp64_ops_per_cycle = tensor_ops_per_cycle(machine, multiply_doubles, 0.5, major_version > 8 ? 16 * 8 * 8 : 8 * 8 * 4);
  if (major_version == 9) {
    machine.tensor_fp16_ops_per_cycle = of_groups(multiply_in_warp_groups<Input::fp16>, Input::fp16);
    machine.tensor_bf16_ops_per_cycle = of_groups(multiply_in_warp_groups<Input::bf16>, Input::bf16);
    machine.tensor_tf32_ops_per_cycle = of_groups(multiply_in_warp_groups<Input::tf32>, Input::tf32);
    machine.tensor_int8_ops_per_cycle = of_groups(multiply_in_warp_groups<Input::int8>, Input::int8);
    machine.tensor_fp8_ops_per_cycle = of_groups(multiply_in_warp_groups<Input::fp8>, Input::fp8);
  } else {
    machine.tensor_bf16_ops_per_cycle = of_warps(multiply_in_warps<Input::bf16>, Input::bf16);
    machine.tensor_tf32_ops_per_cycle = of_warps(multiply_in_warps<Input::tf32>, Input::tf32);
    machine.tensor_int8_ops_per_cycle = of_warps(multiply_in_warps<Input::int8>, Input::int8);
  }
}

}  // namespace gpuprof::calibrate
