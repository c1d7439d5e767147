// Lets heat spread over a plate, and watches on the host how fast it still changes. docs/tutorial.md makes it
// faster.
//
//   gpucc nvcc -O2 heat.cu -o heat && ./heat [STEPS_BETWEEN_CHECKS]

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <utility>
#include <vector>

constexpr int kSize = 1024;
constexpr int kCells = kSize * kSize;
constexpr int kSteps = 1000;
constexpr int kSweeps = 100;
constexpr int kTile = 16;

static void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "heat: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

__global__ void diffuse(const float* from, float* to) {
  const unsigned column = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row == 0 || column == 0 || row == kSize - 1 || column == kSize - 1) return;
  const float* cell = from + row * kSize + column;
  to[row * kSize + column] = 0.25F * (cell[-1] + cell[1] + cell[-kSize] + cell[kSize]);
}

[[gnu::noinline]] void advance(float*& from, float*& to) {
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    diffuse<<<dim3(kSize / kTile, kSize / kTile), dim3(kTile, kTile)>>>(from, to);
    std::swap(from, to);
  }
}

[[gnu::noinline]] float largest_change(const float* newer, const float* older) {
  static std::vector<float> now(kCells);
  static std::vector<float> before(kCells);
  check(cudaMemcpy(now.data(), newer, kCells * sizeof(float), cudaMemcpyDeviceToHost));
  check(cudaMemcpy(before.data(), older, kCells * sizeof(float), cudaMemcpyDeviceToHost));
  float largest = 0;
  for (int cell = 0; cell < kCells; ++cell) largest = std::max(largest, std::fabs(now[cell] - before[cell]));
  return largest;
}

[[gnu::noinline]] float simulate(float* from, float* to, int steps_between_checks) {
  float change = 0;
  for (int step = 1; step <= kSteps; ++step) {
    advance(from, to);
    if (step % steps_between_checks == 0 || step == kSteps) change = largest_change(from, to);
  }
  return change;
}

int main(int argc, char** argv) {
  const int steps_between_checks = argc > 1 ? std::atoi(argv[1]) : 1;
  if (steps_between_checks < 1) {
    std::fprintf(stderr, "usage: heat [STEPS_BETWEEN_CHECKS], which is 1 or more\n");
    return 2;
  }
  // The top edge is held at 1, and the others at 0.
  std::vector<float> plate(kCells);
  std::fill_n(plate.begin(), kSize, 1.0F);
  float* buffers[2] = {};
  for (float*& buffer : buffers) {
    check(cudaMalloc(&buffer, kCells * sizeof(float)));
    check(cudaMemcpy(buffer, plate.data(), kCells * sizeof(float), cudaMemcpyHostToDevice));
  }
  const auto start = std::chrono::steady_clock::now();
  const float change = simulate(buffers[0], buffers[1], steps_between_checks);
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  std::printf("heat: %d steps took %.3f s, and the last change is %.6g\n", kSteps, seconds.count(), change);
}
