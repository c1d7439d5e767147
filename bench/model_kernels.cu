// The kernels on which the model is judged. Its constants may be fitted to those of `fitting` alone. A kernel
// never moves from one namespace to the other, and one that has guided a change to the model is no longer
// held out.

#include "gpu_array.cuh"

constexpr unsigned kLength = 1U << 25U;
constexpr unsigned kSide = 4096;
constexpr unsigned kMatrix = 1024;
constexpr unsigned kBlock = 256;

namespace fitting {

__global__ void scale(const float* in, float* out) { out[thread_index()] = 2 * in[thread_index()]; }

__global__ void add_vectors(const float4* a, const float4* b, float4* out) {
  const float4 x = a[thread_index()];
  const float4 y = b[thread_index()];
  out[thread_index()] = {x.x + y.x, x.y + y.y, x.z + y.z, x.w + y.w};
}

__global__ void copy_with_few_warps(const float* __restrict__ in, float* __restrict__ out) {
  for (unsigned i = thread_index(); i < kLength / 4; i += thread_count()) out[i] = in[i];
}

__global__ void sum_eight_at_once(const float* __restrict__ in, float* out) {
  float sum = 0;
  for (unsigned i = thread_index(); i + 7 * thread_count() < kLength; i += 8 * thread_count()) {
#pragma unroll
    for (unsigned j = 0; j < 8; ++j) sum += in[i + j * thread_count()];
  }
  out[thread_index()] = sum;
}

__global__ void read_every_eighth(const float* in, float* out) {
  out[thread_index()] = in[8 * thread_index()];
}

__global__ void smooth_line(const float* in, float* out) {
  const unsigned i = thread_index();
  out[i] = in[i] + in[i + 1] + in[i + 2];
}

__global__ void sum_in_tree(const float* in, float* out) {
  __shared__ float sums[kBlock];
  sums[threadIdx.x] = in[thread_index()];
  for (unsigned half = kBlock / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}

__global__ void polynomial(const float* in, float* out) {
  const float x = in[thread_index()];
  float value = x;
  for (int i = 0; i < 512; ++i) value = value * x + 0.5f;
  out[thread_index()] = value;
}

__global__ void look_up_anywhere(const float* in, float* out) {
  out[thread_index()] = in[mixed(thread_index()) % kLength];
}

__global__ void add_to_few(const float* in, float* out) {
  atomicAdd(&out[blockIdx.x % 4 * 1024], in[thread_index()]);
}

__global__ void walk_alone(const unsigned* next, unsigned* out) {
  unsigned place = thread_index();
  for (unsigned step = 0; step < 2000; ++step) place = next[(place + step) % kLength];
  out[thread_index()] = place;
}

__global__ void conflicting_banks(float* out) {
  __shared__ volatile float words[kBlock * 8];
  words[threadIdx.x * 8] = static_cast<float>(threadIdx.x);
  __syncthreads();
  float sum = 0;
  for (unsigned i = 0; i < 256; ++i) sum += words[(threadIdx.x + i) % kBlock * 8];
  out[thread_index()] = sum;
}

__global__ void write_every_eighth(const float* in, float* out) {
  out[8 * thread_index()] = in[thread_index()];
}

__global__ void write_anywhere(double* out, unsigned length) { out[mixed(thread_index()) % length] = 1; }

__global__ void swap_axes(const double* in, double* out) {
  out[thread_index() % 512 * 8192 + thread_index() / 512] = in[thread_index()];
}

__global__ void negate_in_loop(float* values) {
#pragma unroll 1
  for (unsigned i = thread_index(); i < kLength; i += thread_count()) values[i] = -values[i];
}

__global__ void add_in_cache(const float* a, const float* b, float* out) {
  out[thread_index()] = a[thread_index()] + b[thread_index()];
}

__global__ void look_up_in_cache(const double* table, double* out) {
  out[thread_index()] = table[mixed(thread_index()) % (1U << 18U)];
}

__global__ void sum_own_row(const float* in, float* out) {
  float sum = 0;
  for (unsigned k = 0; k < 64; ++k) sum += in[64 * thread_index() + k];
  out[thread_index()] = sum;
}

__global__ void sum_own_column(const float* in, float* out) {
  float sum = 0;
  for (unsigned row = 0; row < 512; ++row) sum += in[row * thread_count() + thread_index()];
  out[thread_index()] = sum;
}

__global__ void smooth_cross(const float* in, float* out) {
  const unsigned i = thread_index() + 4 * kSide;
  float sum = in[i];
  for (unsigned r = 1; r <= 4; ++r) sum += in[i - r] + in[i + r] + in[i - r * kSide] + in[i + r * kSide];
  out[i] = sum;
}

__global__ void nearest_centre(const float* points, const float* centres, unsigned* out) {
  const float x = points[thread_index()];
  const float y = points[thread_index() + thread_count()];
  float least = 9;
  unsigned best = 0;
  for (unsigned k = 0; k < 256; ++k) {
    const float distance = fabsf(x - centres[2 * k]) + fabsf(y - centres[2 * k + 1]);
    if (distance < least) least = distance, best = k;
  }
  out[thread_index()] = best;
}

__global__ void sort_in_block(const float* in, float* out) {
  __shared__ float keys[kBlock];
  keys[threadIdx.x] = in[thread_index()];
  for (unsigned run = 2; run <= kBlock; run *= 2) {
    for (unsigned gap = run / 2; gap > 0; gap /= 2) {
      __syncthreads();
      const float own = keys[threadIdx.x];
      const float other = keys[threadIdx.x ^ gap];
      __syncthreads();
      const bool is_lower = ((threadIdx.x & gap) == 0) == ((threadIdx.x & run) == 0);
      keys[threadIdx.x] = is_lower ? fminf(own, other) : fmaxf(own, other);
    }
  }
  out[thread_index()] = keys[threadIdx.x];
}

__global__ void rank_in_warp(const float* in, unsigned* out) {
  const float own = in[thread_index()];
  unsigned below = 0;
  for (int lane = 0; lane < 32; ++lane) below += __shfl_sync(~0U, own, lane) < own ? 1 : 0;
  out[thread_index()] = below;
}

__global__ void add_to_many(const float* in, float* out) {
  atomicAdd(&out[mixed(thread_index()) % (1U << 16U)], in[thread_index()]);
}

__global__ void greatest_of_each_kind(const unsigned* keys, unsigned* out) {
  atomicMax(&out[keys[thread_index()] % 512], thread_index());
}

__global__ void add_to_shared(const float* in, float* out) {
  __shared__ float sums[kBlock];
  sums[threadIdx.x] = 0;
  __syncthreads();
  for (unsigned i = 0; i < 16; ++i)
    atomicAdd(&sums[mixed(16 * thread_index() + i) % kBlock], in[thread_index()]);
  __syncthreads();
  out[thread_index()] = sums[threadIdx.x];
}

__global__ void greatest_divisor(const unsigned* keys, unsigned* out) {
  unsigned a = keys[thread_index()];
  for (unsigned b = thread_index(); b != 0;) {
    const unsigned rest = a % b;
    a = b;
    b = rest;
  }
  out[thread_index()] = a;
}

__global__ void hash_rounds(const unsigned* keys, unsigned* out) {
  unsigned key = keys[thread_index()];
  for (unsigned round = 0; round < 64; ++round) key = mixed(key + round);
  out[thread_index()] = key;
}

__global__ void waves(const float* in, float* out) {
  float value = in[thread_index()];
  for (int round = 0; round < 16; ++round) value = sinf(3 * value) + expf(-value) / (2 + value);
  out[thread_index()] = value;
}

__global__ void newton_roots(const double* in, double* out) {
  const double square = 1 + in[thread_index()];
  double root = 1;
  for (int round = 0; round < 8; ++round) root = (root + square / root) / 2;
  out[thread_index()] = root;
}

__global__ void iterate_alone(const float* in, float* out) {
  float value = in[thread_index()];
  for (int step = 0; step < 50'000; ++step) value = value * value + 0.1f;
  out[thread_index()] = value;
}

__global__ void step_springs_alone(const double* in, double* out) {
  double place = in[thread_index()];
  double speed = 0;
  for (int step = 0; step < 10'000; ++step) {
    speed -= 0.01 * place;
    place += 0.01 * speed;
  }
  out[thread_index()] = place;
}

__global__ void walk_in_cache(const unsigned* next, unsigned* out) {
  unsigned place = thread_index();
  for (unsigned step = 0; step < 500; ++step) place = next[(place ^ step) % (1U << 18U)];
  out[thread_index()] = place;
}

__global__ void few_blocks(const float* in, float* out) { out[thread_index()] = sqrtf(in[thread_index()]); }

}  // namespace fitting

namespace held_out {

__global__ void streaming_triad(const double* a, const double* b, double* out) {
  out[thread_index()] = a[thread_index()] + 3 * b[thread_index()];
}

__global__ void streaming_fill(float4* out) { out[thread_index()] = {1, 2, 3, 4}; }

__global__ void streaming_saxpy_loop(const float* x, float* y) {
  for (unsigned i = thread_index(); i < kLength; i += thread_count()) y[i] += 0.5f * x[i];
}

__global__ void streaming_records(const float* in, float* out) {
  const float* record = in + 6 * thread_index();
  out[thread_index()] = record[0] * record[3] + record[1] * record[4] + record[2] * record[5];
}

__global__ void streaming_options(const float* price, const float* strike, float* out) {
  const float s = 10 + price[thread_index()];
  const float k = 10 + strike[thread_index()];
  const float d = (logf(s / k) + 0.07f) / 0.3f;
  out[thread_index()] = s * normcdff(d) - k * expf(-0.02f * s) * normcdff(d - 0.3f);
}

__global__ void stencil_five_points(const double* in, double* out) {
  const unsigned i = thread_index() + kSide;
  out[i] = 0.25 * (in[i - 1] + in[i + 1] + in[i - kSide] + in[i + kSide]) - in[i];
}

__global__ void stencil_seven_points(const float* in, float* out) {
  constexpr unsigned kPlane = 256 * 256;
  const unsigned i = thread_index() + kPlane;
  out[i] = in[i - 1] + in[i + 1] + in[i - 256] + in[i + 256] + in[i - kPlane] + in[i + kPlane] - 6 * in[i];
}

__global__ void stencil_box_blur(const float* in, float* out) {
  float sum = 0;
  for (unsigned y = 0; y < 7; ++y) {
    for (unsigned x = 0; x < 7; ++x) sum += in[thread_index() + y * kSide + x];
  }
  out[thread_index()] = sum / 49;
}

__global__ void stencil_shared_filter(const float* in, float* out) {
  __shared__ float tile[kBlock + 32];
  tile[threadIdx.x] = in[thread_index()];
  if (threadIdx.x < 32) tile[kBlock + threadIdx.x] = in[thread_index() + kBlock];
  __syncthreads();
  float sum = 0;
  for (unsigned tap = 0; tap < 32; ++tap) sum += tile[threadIdx.x + tap] * static_cast<float>(tap);
  out[thread_index()] = sum;
}

__global__ void reduction_dot_product(const double* a, const double* b, double* out) {
  double sum = 0;
  for (unsigned i = thread_index(); i < kLength / 2; i += thread_count()) sum += a[i] * b[i];
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_down_sync(~0U, sum, lanes);
  if (threadIdx.x % 32 == 0) out[thread_index() / 32] = sum;
}

__global__ void reduction_interleaved(const float* in, float* out) {
  __shared__ float most[kBlock];
  most[threadIdx.x] = in[thread_index()];
  for (unsigned gap = 1; gap < blockDim.x; gap *= 2) {
    __syncthreads();
    if (threadIdx.x % (2 * gap) == 0) most[threadIdx.x] = fmaxf(most[threadIdx.x], most[threadIdx.x + gap]);
  }
  if (threadIdx.x == 0) out[blockIdx.x] = most[0];
}

__global__ void reduction_scan(const float* in, float* out) {
  __shared__ float sums[kBlock];
  float sum = in[thread_index()];
  for (unsigned gap = 1; gap < kBlock; gap *= 2) {
    sums[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x >= gap) sum += sums[threadIdx.x - gap];
    __syncthreads();
  }
  out[thread_index()] = sum;
}

__global__ void matrix_product(const float* a, const float* b, float* out) {
  const unsigned row = thread_index() / kMatrix;
  const unsigned column = thread_index() % kMatrix;
  float sum = 0;
  for (unsigned k = 0; k < kMatrix; ++k) sum += a[row * kMatrix + k] * b[k * kMatrix + column];
  out[thread_index()] = sum;
}

__global__ void matrix_tiled_product(const float* a, const float* b, float* out) {
  __shared__ float left[16][16];
  __shared__ float right[16][16];
  const unsigned x = threadIdx.x % 16;
  const unsigned y = threadIdx.x / 16;
  const unsigned row = blockIdx.x / (kMatrix / 16) * 16 + y;
  const unsigned column = blockIdx.x % (kMatrix / 16) * 16 + x;
  float sum = 0;
  for (unsigned tile = 0; tile < kMatrix; tile += 16) {
    left[y][x] = a[row * kMatrix + tile + x];
    right[y][x] = b[(tile + y) * kMatrix + column];
    __syncthreads();
    for (unsigned k = 0; k < 16; ++k) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  out[row * kMatrix + column] = sum;
}

__global__ void matrix_transpose(const float* in, float* out) {
  out[thread_index() % kSide * kSide + thread_index() / kSide] = in[thread_index()];
}

__global__ void matrix_times_vector(const float* matrix, const float* vector, float* out) {
  const unsigned row = thread_index() / 32;
  float sum = 0;
  for (unsigned k = threadIdx.x % 32; k < kSide; k += 32) sum += matrix[row * kSide + k] * vector[k];
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_down_sync(~0U, sum, lanes);
  if (threadIdx.x % 32 == 0) out[row] = sum;
}

__global__ void gather_from_table(const unsigned* indexes, const float* table, float* out) {
  out[thread_index()] = table[indexes[thread_index()] % (1U << 20U)];
}

__global__ void gather_sparse_rows(const unsigned* columns, const float* values, const float* x, float* out) {
  float sum = 0;
  for (unsigned k = 16 * thread_index(); k < 16 * thread_index() + 16; ++k)
    sum += values[k] * x[thread_index() + columns[k] % 4096];
  out[thread_index()] = sum;
}

__global__ void gather_reversed_scatter(const unsigned* indexes, const float* in, float* out) {
  out[indexes[thread_index()] % kLength] = in[thread_index()];
}

__global__ void atomic_histogram(const unsigned* keys, unsigned* bins) {
  atomicAdd(&bins[keys[thread_index()] % 4096], 1);
}

__global__ void atomic_shared_histogram(const unsigned* keys, unsigned* bins) {
  __shared__ unsigned own[kBlock];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (unsigned i = thread_index(); i < kLength; i += thread_count()) atomicAdd(&own[keys[i] % kBlock], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

__global__ void atomic_total(const double* in, double* total) { atomicAdd(total, in[thread_index()]); }

__global__ void divergent_mandelbrot(unsigned* out) {
  const float cx = static_cast<float>(thread_index() % 2048) / 700 - 2;
  const float cy = static_cast<float>(thread_index() / 2048) / 700 - 1.4f;
  unsigned steps = 0;
  for (float x = 0, y = 0; steps < 256 && x * x + y * y < 4; ++steps) {
    const float next = x * x - y * y + cx;
    y = 2 * x * y + cy;
    x = next;
  }
  out[thread_index()] = steps;
}

__global__ void divergent_collatz(unsigned* out) {
  unsigned steps = 0;
  for (unsigned long long n = thread_index() + 1; n != 1; ++steps) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
  out[thread_index()] = steps;
}

__global__ void divergent_materials(const unsigned* kinds, const double* in, double* out) {
  const double x = in[thread_index()];
  const unsigned kind = kinds[thread_index()] % 4;
  out[thread_index()] = kind == 0 ? exp(x) : kind == 1 ? sin(x) : kind == 2 ? log(1 + x) : cbrt(x);
}

__global__ void latency_list_in_cache(const unsigned* next, unsigned* out) {
  unsigned place = thread_index();
  for (unsigned step = 0; step < 1000; ++step) place = next[(place + step) % (1U << 20U)];
  out[thread_index()] = place;
}

__global__ void latency_binary_search(const float* values, unsigned* out) {
  unsigned node = 1;
  const float sought = static_cast<float>(mixed(thread_index()) >> 8U) / (1U << 24U);
  while (node < kLength) node = 2 * node + (fabsf(values[node] - sought) < 0.3f ? 1 : 0);
  out[thread_index()] = node;
}

__global__ void latency_recurrence(const double* in, double* out) {
  double x = in[thread_index()];
  for (int step = 0; step < 20'000; ++step) x = 3.7 * x * (1 - x);
  out[thread_index()] = x;
}

}  // namespace held_out

int main() {
  constexpr unsigned kRoom = kLength + 16 * kSide;
  constexpr unsigned kBlocks = kLength / kBlock;
  float* const a = random_array<float>(kRoom);
  float* const b = random_array<float>(kRoom);
  float* const out = random_array<float>(kRoom);
  double* const wide_a = random_array<double>(kRoom / 2);
  double* const wide_b = random_array<double>(kRoom / 2);
  unsigned* const keys = random_array<unsigned>(kLength);
  auto* const wide_out = reinterpret_cast<double*>(out);
  auto* const counts = reinterpret_cast<unsigned*>(out);
  const auto vectors = [](float* array) { return reinterpret_cast<float4*>(array); };
  // Launches in a row find the caches in one state, as the passes of a replay do.
  const auto repeat = [](auto kernel, unsigned blocks, unsigned threads, auto... arguments) {
    for (int launch = 0; launch < 10; ++launch) kernel<<<blocks, threads>>>(arguments...);
    finish_kernels();
  };

  using namespace fitting;
  repeat(scale, kBlocks, kBlock, a, out);
  repeat(add_vectors, kBlocks / 4, kBlock, vectors(a), vectors(b), vectors(out));
  repeat(copy_with_few_warps, 128, 128, a, out);
  repeat(sum_eight_at_once, 256, 128, a, out);
  repeat(read_every_eighth, kBlocks / 8, kBlock, a, out);
  repeat(smooth_line, kBlocks, kBlock, a, out);
  repeat(sum_in_tree, kBlocks, kBlock, a, out);
  repeat(polynomial, kBlocks / 8, kBlock, a, out);
  repeat(look_up_anywhere, kBlocks / 4, kBlock, a, out);
  repeat(add_to_few, 4096, kBlock, a, out);
  repeat(walk_alone, 64, 32, keys, counts);
  repeat(conflicting_banks, 2048, kBlock, out);
  repeat(write_every_eighth, kBlocks / 8, kBlock, a, out);
  repeat(write_anywhere, kBlocks / 16, kBlock, wide_out, kLength / 2);
  repeat(swap_axes, 512 * 8192 / kBlock, kBlock, wide_a, wide_out);
  repeat(negate_in_loop, 1056, kBlock, out);
  repeat(add_in_cache, 4096, kBlock, a, b, out);
  repeat(look_up_in_cache, kBlocks / 4, kBlock, wide_a, wide_out);
  repeat(sum_own_row, kBlocks / 64, kBlock, a, out);
  repeat(sum_own_column, kBlocks / 512, kBlock, a, out);
  repeat(smooth_cross, kBlocks / 2, kBlock, a, out);
  repeat(nearest_centre, kBlocks / 16, kBlock, a, b, counts);
  repeat(sort_in_block, kBlocks / 8, kBlock, a, out);
  repeat(rank_in_warp, kBlocks / 4, kBlock, a, counts);
  repeat(add_to_many, kBlocks / 8, kBlock, a, out);
  repeat(greatest_of_each_kind, kBlocks / 32, kBlock, keys, counts);
  repeat(add_to_shared, kBlocks / 16, kBlock, a, out);
  repeat(greatest_divisor, kBlocks / 8, kBlock, keys, counts);
  repeat(hash_rounds, kBlocks / 8, kBlock, keys, counts);
  repeat(waves, kBlocks / 8, kBlock, a, out);
  repeat(newton_roots, kBlocks / 8, kBlock, wide_a, wide_out);
  repeat(iterate_alone, 64, 32, a, out);
  repeat(step_springs_alone, 256, 32, wide_a, wide_out);
  repeat(walk_in_cache, 132, 128, keys, counts);
  repeat(few_blocks, 64, kBlock, a, out);

  using namespace held_out;
  repeat(streaming_triad, kBlocks / 2, kBlock, wide_a, wide_b, wide_out);
  repeat(streaming_fill, kBlocks / 4, kBlock, vectors(out));
  repeat(streaming_saxpy_loop, 1024, kBlock, a, out);
  repeat(streaming_records, kBlocks / 8, kBlock, a, out);
  repeat(streaming_options, kBlocks, kBlock, a, b, out);
  repeat(stencil_five_points, kBlocks / 2, kBlock, wide_a, wide_out);
  repeat(stencil_seven_points, kBlocks / 2, kBlock, a, out);
  repeat(stencil_box_blur, kBlocks / 2, kBlock, a, out);
  repeat(stencil_shared_filter, kBlocks / 2, kBlock, a, out);
  repeat(reduction_dot_product, 1024, kBlock, wide_a, wide_b, wide_out);
  repeat(reduction_interleaved, kBlocks / 2, kBlock, a, out);
  repeat(reduction_scan, kBlocks / 2, kBlock, a, out);
  repeat(matrix_product, kMatrix * kMatrix / kBlock, kBlock, a, b, out);
  repeat(matrix_tiled_product, kMatrix * kMatrix / kBlock, kBlock, a, b, out);
  repeat(matrix_transpose, kSide * kSide / kBlock, kBlock, a, out);
  repeat(matrix_times_vector, kLength / kSide * 32 / kBlock, kBlock, a, b, out);
  repeat(gather_from_table, kBlocks / 2, kBlock, keys, a, out);
  repeat(gather_sparse_rows, kBlocks / 16, kBlock, keys, a, b, out);
  repeat(gather_reversed_scatter, kBlocks / 8, kBlock, keys, a, out);
  repeat(atomic_histogram, kBlocks / 8, kBlock, keys, counts);
  repeat(atomic_shared_histogram, 1024, kBlock, keys, counts);
  repeat(atomic_total, 1024, kBlock, wide_a, wide_out);
  repeat(divergent_mandelbrot, 2048 * 2048 / kBlock, kBlock, counts);
  repeat(divergent_collatz, 4096, kBlock, counts);
  repeat(divergent_materials, kBlocks / 4, kBlock, keys, wide_a, wide_out);
  repeat(latency_list_in_cache, 128, 64, keys, counts);
  repeat(latency_binary_search, 64, 128, a, counts);
  repeat(latency_recurrence, 128, 64, wide_a, wide_out);
}
