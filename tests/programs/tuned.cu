// Kernels for gpuprof tune, most of them traps. Usage: tuned DIVISOR SCENE...
// Each scene prints a checksum of all the memory.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <vector>

#define CHECK(call)                                             \
  if (const cudaError_t error = (call); error != cudaSuccess) { \
    std::printf("%s: %s\n", #call, cudaGetErrorName(error));    \
    std::exit(1);                                               \
  }

constexpr int kSide = 1022;
constexpr int kCount = 1 << 20;
constexpr int kLaunches = 12;

__constant__ float weights[4];
__device__ float bias;
__device__ unsigned visits;

// It works in place, with blocks that are far too small, and its grid does not divide by larger ones.
__global__ void narrow(float* cells, int side, int divisor) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  cells[y * side + x] = cells[y * side + x] * weights[x / divisor % 4] + bias;
  if (x == 0 && y == 0) ++visits;
}

__global__ void assumes_its_block(float* cells) { cells[blockIdx.x * 32 + threadIdx.x] += threadIdx.x; }

// With `in` the same as `out`, each step must see what the last one wrote.
__global__ void aliased(const float* in, float* out, int stride) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int step = 0; step < 7; ++step) out[i + (step + 1) * stride] = in[i + step * stride] + 1;
}

__global__ void apart(const float* __restrict__ scale, const float* in, float* out, int stride) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
#pragma unroll
  for (int step = 0; step < 7; ++step) out[i + (step + 1) * stride] = in[i + step * stride] * *scale;
}

struct Arrays {
  int count;
  float* direct;
  float** hidden;
};

__global__ void in_structure(Arrays arrays) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < arrays.count) arrays.hidden[0][i] += arrays.direct[i] + 1;
}

__global__ void divides(float* cells, int fixed, int changing) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  int sum = 0;
  for (int step = 0; step < 64; ++step) sum += (i + step) / fixed % fixed + (i ^ step) % changing;
  cells[i] += static_cast<float>(sum);
}

__global__ void sums(const float* cells, float* totals) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&totals[i % 4096], cells[i] / 3);
}

__global__ void prints() { std::printf("from the GPU\n"); }

__global__ void to_host(int** table) { ++*table[0]; }

// Fast maths makes a quotient differ now and then. With `how` 0 the kernel then faults, and with 1 it takes 3
// s.
template <int how>
__global__ void fragile(const float* cells, const float* quotients, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = 7 / cells[i];
  if (out[i] == quotients[i]) return;
  if (how == 0) __trap();
  for (const long long start = clock64(); i < 4096 && clock64() - start < 6000000000;) {
  }
}

__global__ void set_quotients(const float* cells, float* quotients) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  quotients[i] = __fdiv_rn(7, cells[i]);
}

int main(int argc, char** argv) {
  const int divisor = std::atoi(argv[1]);
  std::vector<float> host(kCount);
  std::vector<float*> arrays(3);
  for (int i = 0; i < kCount; ++i) host[i] = 1 + static_cast<float>(i % 1009) / 7;
  for (float*& array : arrays) {
    CHECK(cudaMalloc(&array, kCount * sizeof(float)));
    CHECK(cudaMemcpy(array, host.data(), kCount * sizeof(float), cudaMemcpyHostToDevice));
  }
  float* const a = arrays[0];
  float* const b = arrays[1];
  float* const c = arrays[2];
  int* pinned = nullptr;
  void** table = nullptr;
  CHECK(cudaMallocHost(&pinned, sizeof *pinned));
  CHECK(cudaMalloc(&table, 2 * sizeof *table));
  *pinned = 0;
  const void* const pointers[] = {b, pinned};
  CHECK(cudaMemcpy(table, pointers, sizeof pointers, cudaMemcpyHostToDevice));

  const std::map<std::string, std::function<void(int)>> scenes = {
      {"narrow",
       [&](int launch) {
         CHECK(cudaMemcpyToSymbol(weights, &host[launch], sizeof weights));
         CHECK(cudaMemcpyToSymbol(bias, &host[launch + 9], sizeof bias));
         narrow<<<dim3(kSide / 2, kSide / 2), dim3(2, 2)>>>(a, kSide, divisor);
       }},
      {"assumes", [&](int) { assumes_its_block<<<kCount / 32, 32>>>(a); }},
      {"aliased", [&](int) { aliased<<<kCount / 8 / 256, 256>>>(a, a, kCount / 8); }},
      {"apart",
       [&](int launch) {
         apart<<<kCount / 8 / 256, 256>>>(c + 1, launch + 1 < kLaunches ? b : a, a, kCount / 8);
       }},
      {"structure",
       [&](int) {
         in_structure<<<kCount / 32, 32>>>({kCount - 5, a, reinterpret_cast<float**>(table)});
       }},
      {"divides",
       [&](int launch) { divides<<<kCount / 256, 256>>>(a, divisor, launch + 1 < kLaunches ? 8 : 9); }},
      {"sums", [&](int) { sums<<<kCount / 32, 32>>>(a, c); }},
      {"prints", [&](int launch) { launch == 0 ? prints<<<1, 1>>>() : void(); }},
      {"to_host", [&](int) { to_host<<<1, 1>>>(reinterpret_cast<int**>(table + 1)); }},
      {"faults", [&](int) { fragile<0><<<kCount / 32, 32>>>(a, b, c); }},
      {"overruns", [&](int) { fragile<1><<<kCount / 32, 32>>>(a, b, c); }}};
  for (int word = 2; word < argc; ++word) {
    const std::string scene = argv[word];
    if (scene == "faults" || scene == "overruns") set_quotients<<<kCount / 256, 256>>>(a, b);
    for (int launch = 0; launch < kLaunches; ++launch) scenes.at(scene)(launch);
    unsigned visited = 0;
    CHECK(cudaMemcpyFromSymbol(&visited, visits, sizeof visited));
    uint64_t checksum = visited + 1000 * *pinned;
    // The sums' last bits depend on the order of the atomics.
    for (const float* array : {a, b, scene == "sums" ? b : c}) {
      std::vector<uint32_t> bits(kCount);
      CHECK(cudaMemcpy(bits.data(), array, kCount * sizeof(float), cudaMemcpyDeviceToHost));
      for (const uint32_t each : bits) checksum = checksum * 31 + each;
    }
    std::printf("%s %llu\n", scene.c_str(), static_cast<unsigned long long>(checksum));
  }
}
