// Programs with one planted fault, each before and after its fix, and four with none.
//
//   advice_pairs                        lists the rules that have a pair
//   advice_pairs RULE before|after      runs one inside the NVTX range `work`, and prints its seconds
//   advice_pairs kernels before|after   runs all whose fault is a kernel's
//   advice_pairs tuned copy|cub|cublas|tensor

#include <cublas_v2.h>
#include <nvtx3/nvToolsExt.h>

#include <chrono>
#include <cub/device/device_reduce.cuh>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "gpu_array.cuh"

namespace {

constexpr unsigned kLength = 1U << 25U;
constexpr unsigned kBlock = 256;
constexpr unsigned kBlocks = kLength / kBlock;
constexpr unsigned kSide = 4096;
constexpr size_t kBytes = kLength * sizeof(float);

float* in = nullptr;
float* out = nullptr;

using Work = std::function<void()>;

template <class... Parameters, class... Arguments>
Work launches(void (*kernel)(Parameters...), unsigned blocks, unsigned threads, Arguments... arguments) {
  return [=] {
    for (int launch = 0; launch < 20; ++launch) kernel<<<blocks, threads>>>(arguments...);
  };
}

__global__ void copy_vectors(const float4* from, float4* to) { to[thread_index()] = from[thread_index()]; }

Work copy_all() {
  return launches(copy_vectors, kBlocks / 4, kBlock, reinterpret_cast<float4*>(in),
                  reinterpret_cast<float4*>(out));
}

__device__ float iterated(float value, int steps) {
  for (int step = 0; step < steps; ++step) value = value * value + 0.1f;
  return value;
}

__global__ void compute(const float* from, float* to, unsigned length, int steps) {
  for (unsigned i = thread_index(); i < length; i += thread_count()) to[i] = iterated(from[i], steps);
}

// Kernels.

__global__ void sum_field(const float* from, float* to, unsigned stride) {
  float sum = 0;
  for (unsigned i = 0; i < 4; ++i) sum += from[(thread_index() + i * thread_count()) * stride];
  to[thread_index()] = sum;
}

template <unsigned kPitch>
__global__ void sum_columns(float* to) {
  __shared__ volatile float tile[32 * kPitch];
  for (unsigned i = threadIdx.x; i < 32 * kPitch; i += kBlock) tile[i] = static_cast<float>(i);
  __syncthreads();
  float sum = 0;
  for (unsigned i = 0; i < 256; ++i) sum += tile[threadIdx.x % 32 * kPitch + i % 32];
  to[thread_index()] = sum;
}

__global__ void branch_on(const float* from, float* to, unsigned group) {
  float value = from[thread_index()];
  if (threadIdx.x / group % 2 == 0) {
    for (int step = 0; step < 400; ++step) value = value * value + 0.1f;
  } else {
    for (int step = 0; step < 400; ++step) value = value * (value - 0.3f);
  }
  to[thread_index()] = value;
}

__global__ void add_each(const float* from, float* total) { atomicAdd(total, from[thread_index()]); }

__global__ void add_in_warps(const float* from, float* total) {
  float sum = 0;
  for (unsigned i = thread_index(); i < kLength / 4; i += thread_count()) sum += from[i];
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_down_sync(~0U, sum, lanes);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

template <class Constant>
__global__ void relax(const float* from, float* to) {
  float value = from[thread_index()];
  for (int step = 0; step < 100; ++step) value = (value * value + 0.1f) * Constant(0.7);
  to[thread_index()] = value;
}

template <bool kUnrolled>
__global__ void rotate(const float* from, float* to, unsigned turn) {
  float window[32];
#pragma unroll
  for (unsigned i = 0; i < 32; ++i) window[i] = from[thread_index()] * static_cast<float>(i);
  float sum = 0;
#pragma unroll
  for (unsigned i = 0; i < 128; ++i) sum = sum * 0.5f + window[(kUnrolled ? i : i + turn * threadIdx.x) % 32];
  to[thread_index()] = sum;
}

template <bool kByRecurrence>
__global__ void sum_harmonics(const float* from, float* to) {
  const float angle = from[thread_index()];
  const float twice_cosine = 2 * __cosf(angle);
  float sum = 0;
  float last = 0;
  float sine = __sinf(angle);
#pragma unroll
  for (int k = 2; k < 200; ++k) {
    const float next = kByRecurrence ? twice_cosine * sine - last : __sinf(static_cast<float>(k) * angle);
    last = sine;
    sum += sine = next;
  }
  to[thread_index()] = sum;
}

__global__ void uneven(const float* from, float* to, bool is_even) {
  const int steps = is_even ? 25'000 : blockIdx.x % 8 == 0 ? 130'000 : 10'000;
  to[thread_index()] = iterated(from[thread_index()], steps);
}

template <bool kSynchronises>
__global__ void shift(const float* from, float* to) {
  __shared__ float words[1024];
  float value = from[thread_index()];
  for (unsigned step = 0; step < 64; ++step) {
    if (threadIdx.x / 32 == step % 32) value = iterated(value, 200);
    words[threadIdx.x] = value;
    kSynchronises ? __syncthreads() : __syncwarp();
    value += words[threadIdx.x ^ 1U];
    __syncwarp();
  }
  to[thread_index()] = value;
}

__global__ void scale(const float* from, float* to, unsigned length) {
  if (thread_index() < length) to[thread_index()] = 2 * from[thread_index()];
}

template <bool kAdds, bool kScales>
__global__ void update(const float4* from, float4* to) {
  const auto one = [](float value) { return (value + (kAdds ? 1 : 0)) * (kScales ? 2 : 1); };
  const float4 value = from[thread_index()];
  to[thread_index()] = {one(value.x), one(value.y), one(value.z), one(value.w)};
}

template <unsigned kRow>
__global__ void sum_rows(const float* from, float* to, unsigned row) {
  unsigned sum = 0;
  for (unsigned i = thread_index(), step = 0; step < 100; ++step)
    sum += (i = i * 5 + step) / (kRow > 0 ? kRow : row);
  to[thread_index()] = from[thread_index()] + static_cast<float>(sum);
}

template <bool kInRegister>
__global__ void multiply(const float* from, float* to, unsigned length) {
  float sum = 0;
  float& total = kInRegister ? sum : to[thread_index()];
  for (unsigned i = 0; i < length; ++i) total += from[i] * from[i * kBlock + threadIdx.x];
  if (kInRegister) to[thread_index()] += sum;
}

template <class Counter>
__global__ void integrate(const float* from, float* to, int steps) {
  const float start = from[thread_index()];
  float sum = 0;
  Counter count = 0;
  for (int step = 0; step < steps; ++step) sum += start * static_cast<float>(++count);
  to[thread_index()] = sum;
}

// The host.

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreate(&stream));
  return stream;
}

float* host_array(bool is_pinned) {
  float* array = is_pinned ? nullptr : new float[kLength];
  if (is_pinned) CHECK(cudaMallocHost(&array, kBytes));
  std::fill_n(array, kLength, 1.0f);
  return array;
}

Work launch_bound(bool fixed) {
  const cudaStream_t stream = new_stream();
  const Work hundred = [=] {
    for (int i = 0; i < 100; ++i) scale<<<512, kBlock, 0, stream>>>(in, out, 512 * kBlock);
  };
  cudaGraphExec_t executable = nullptr;
  if (fixed) {
    cudaGraph_t graph = nullptr;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    hundred();
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
  }
  return [=] {
    for (int i = 0; i < 50; ++i) {
      if (fixed) CHECK(cudaGraphLaunch(executable, stream));
      if (!fixed) hundred();
    }
  };
}

Work fusible_kernels(bool fixed) {
  auto* const vectors = reinterpret_cast<float4*>(out);
  if (fixed) return launches(update<true, true>, kBlocks / 4, kBlock, vectors, vectors);
  return [=] {
    for (int i = 0; i < 20; ++i) {
      update<true, false><<<kBlocks / 4, kBlock>>>(vectors, vectors);
      update<false, true><<<kBlocks / 4, kBlock>>>(vectors, vectors);
    }
  };
}

Work needless_waits(bool fixed) {
  return [=] {
    for (int i = 0; i < 2000; ++i) {
      compute<<<1024, kBlock>>>(in, out, 1024 * kBlock, 1000);
      if (!fixed) CHECK(cudaDeviceSynchronize());
    }
  };
}

Work repeated_allocation(bool fixed) {
  return [=] {
    for (int i = 0; i < 100; ++i) {
      float* scratch = out;
      if (!fixed) CHECK(cudaMalloc(&scratch, kBytes));
      copy_vectors<<<kBlocks / 4, kBlock>>>(reinterpret_cast<float4*>(in),
                                            reinterpret_cast<float4*>(scratch));
      if (!fixed) CHECK(cudaFree(scratch));
    }
  };
}

Work pageable_copies(bool fixed) {
  const float* const host = host_array(fixed);
  return [=] {
    for (int i = 0; i < 10; ++i) {
      CHECK(cudaMemcpyAsync(in, host, kBytes, cudaMemcpyHostToDevice));
      copy_vectors<<<kBlocks / 4, kBlock>>>(reinterpret_cast<float4*>(in), reinterpret_cast<float4*>(out));
    }
  };
}

Work missing_overlap(bool fixed) {
  constexpr unsigned kPiece = kLength / 8;
  const float* const host = host_array(true);
  const cudaStream_t first = new_stream();
  const cudaStream_t second = fixed ? new_stream() : first;
  return [=] {
    for (unsigned i = 0; i < 64; ++i) {
      const unsigned offset = i % 8 * kPiece;
      const cudaStream_t stream = i % 2 == 0 ? first : second;
      CHECK(cudaMemcpyAsync(in + offset, host + offset, kBytes / 8, cudaMemcpyHostToDevice, stream));
      compute<<<kBlocks / 8, kBlock, 0, stream>>>(in + offset, out + offset, kPiece, 3000);
    }
  };
}

Work small_copies(bool fixed) {
  const float* const host = host_array(true);
  const unsigned piece = fixed ? 1U << 20U : 1U << 10U;
  return [=] {
    for (int round = 0; round < 5; ++round) {
      for (unsigned offset = 0; offset < 1U << 20U; offset += piece)
        CHECK(cudaMemcpyAsync(in + offset, host + offset, piece * sizeof(float), cudaMemcpyHostToDevice));
      compute<<<kBlocks, kBlock>>>(in, out, kLength, 2000);
    }
  };
}

Work idle_gpu(bool fixed) {
  return [=] {
    for (int round = 0; round < 10; ++round) {
      compute<<<kBlocks, kBlock>>>(in, out, kLength, 4000);
      if (!fixed) CHECK(cudaDeviceSynchronize());
      const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(3);
      while (std::chrono::steady_clock::now() < end) {
      }
      CHECK(cudaDeviceSynchronize());
    }
  };
}

const std::map<std::string, Work (*)(bool)> kKernelPairs = {
    {"uncoalesced-access",
     [](bool fixed) { return launches(sum_field, kBlocks / 32, kBlock, in, out, fixed ? 1U : 8U); }},
    {"bank-conflicts",
     [](bool fixed) { return launches(fixed ? sum_columns<33> : sum_columns<32>, 4096, kBlock, out); }},
    {"divergence",
     [](bool fixed) { return launches(branch_on, kBlocks / 4, kBlock, in, out, fixed ? 32U : 1U); }},
    {"contended-atomics",
     [](bool fixed) {
       return launches(fixed ? add_in_warps : add_each, fixed ? 256 : kBlocks / 4, kBlock, in, out);
     }},
    {"mixed-precision",
     [](bool fixed) { return launches(fixed ? relax<float> : relax<double>, kBlocks / 4, kBlock, in, out); }},
    {"local-memory",
     [](bool fixed) {
       return launches(fixed ? rotate<true> : rotate<false>, kBlocks / 8, kBlock, in, out, 0U);
     }},
    {"slow-functions",
     [](bool fixed) {
       return launches(fixed ? sum_harmonics<true> : sum_harmonics<false>, kBlocks / 4, kBlock, in, out);
     }},
    {"small-grid",
     [](bool fixed) { return launches(compute, fixed ? 4096 : 32, 1024, in, out, kLength / 8, 1000); }},
    {"partial-warps",
     [](bool fixed) { return launches(compute, 1U << 16U, fixed ? 64 : 16, in, out, kLength / 8, 1000); }},
    {"uneven-load", [](bool fixed) { return launches(uneven, 128, 1024, in, out, fixed); }},
    {"barrier-waits",
     [](bool fixed) { return launches(fixed ? shift<false> : shift<true>, 2048, 1024, in, out); }},
    {"short-threads",
     [](bool fixed) {
       return fixed ? launches(update<false, true>, kBlocks / 4, kBlock, reinterpret_cast<float4*>(in),
                               reinterpret_cast<float4*>(out))
                    : launches(scale, kBlocks * 2, kBlock / 2, in, out, kLength);
     }},
    {"integer-division",
     [](bool fixed) {
       return launches(fixed ? sum_rows<1000> : sum_rows<0>, kBlocks / 8, kBlock, in, out, 1000U);
     }},
    {"redundant-accesses",
     [](bool fixed) {
       return launches(fixed ? multiply<true> : multiply<false>, 4096, kBlock, in, out, 128U);
     }},
    {"conversions", [](bool fixed) {
       return launches(fixed ? integrate<float> : integrate<long>, kBlocks / 8, kBlock, in, out, 200);
     }}};

const std::map<std::string, Work (*)(bool)> kHostPairs = {
    {"launch-bound", launch_bound},       {"fusible-kernels", fusible_kernels},
    {"needless-waits", needless_waits},   {"repeated-allocation", repeated_allocation},
    {"pageable-copies", pageable_copies}, {"missing-overlap", missing_overlap},
    {"small-copies", small_copies},       {"idle-gpu", idle_gpu}};

// Each in an NVTX range of its rule's name.
Work all_kernels(bool fixed) {
  return [=] {
    for (const auto& [rule, make] : kKernelPairs) {
      nvtxRangePushA(rule.c_str());
      make(fixed)();
      nvtxRangePop();
    }
  };
}

Work cub_sum() {
  size_t bytes = 0;
  CHECK(cub::DeviceReduce::Sum(nullptr, bytes, in, out, kLength));
  float* const scratch = random_array<float>(bytes);
  return [=]() mutable {
    for (int i = 0; i < 20; ++i) CHECK(cub::DeviceReduce::Sum(scratch, bytes, in, out, kLength));
  };
}

Work cublas_product() {
  cublasHandle_t handle = nullptr;
  CHECK(cublasCreate(&handle));
  return [=] {
    const float one = 1;
    const float zero = 0;
    for (int i = 0; i < 5; ++i)
      CHECK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, kSide, kSide, kSide, &one, in, kSide,
                        in + kSide * kSide, kSide, &zero, out, kSide));
  };
}

// Products of 2 x kSide^3 flops in FP64, and in BF16.
Work tensor_products() {
  cublasHandle_t handle = nullptr;
  CHECK(cublasCreate(&handle));
  double* const doubles = random_array<double>(2 * kSide * kSide);
  return [=] {
    const double one = 1;
    const double zero = 0;
    const float factors[] = {1, 0};
    for (int i = 0; i < 3; ++i) {
      CHECK(cublasDgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, kSide, kSide, kSide, &one, doubles, kSide, doubles,
                        kSide, &zero, doubles + kSide * kSide, kSide));
      CHECK(cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, kSide, kSide, kSide, factors, in, CUDA_R_16BF,
                         kSide, in, CUDA_R_16BF, kSide, factors + 1, out, CUDA_R_16BF, kSide,
                         CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    }
  };
}

const std::map<std::string, Work (*)()> kTuned = {
    {"copy", copy_all}, {"cub", cub_sum}, {"cublas", cublas_product}, {"tensor", tensor_products}};

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  std::map pairs = kKernelPairs;
  pairs.insert(kHostPairs.begin(), kHostPairs.end());
  if (words.empty()) {
    for (const auto& [rule, make] : pairs) std::puts(rule.c_str());
    return 0;
  }
  pairs["kernels"] = all_kernels;
  in = random_array<float>(kLength);
  out = random_array<float>(kLength);
  const Work work =
      words[0] == "tuned" ? kTuned.at(words.at(1))() : pairs.at(words[0])(words.at(1) == "after");
  work();
  finish_kernels();
  nvtxRangePushA("work");
  const auto start = std::chrono::steady_clock::now();
  work();
  finish_kernels();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  nvtxRangePop();
  std::printf("RESULT %.9f\n", time.count());
}
