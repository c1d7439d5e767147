// The gravity between all pairs of 65,536 bodies in four ways, each one change from the last.
// Usage: nbody [STEP...]. docs/studies.md takes it through gpuprof.

#include <nvtx3/nvToolsExt.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

namespace {

constexpr int kBodies = 1 << 16;
constexpr double kSoftening = 0.01;
constexpr int kRepeats = 5;

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "nbody: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

// A body is x, y, z and its mass. The other bodies are shared out among the grid's rows.
template <class Real, int kRows>
__global__ void accelerate(const float4* bodies, float3* accelerations) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  const float4 own = bodies[index];
  const float4* const others = bodies + blockIdx.y * (kBodies / kRows);
  float3 sum = {0, 0, 0};
  for (int i = 0; i < kBodies / kRows; ++i) {
    const float4 other = others[i];
    const float3 way = {other.x - own.x, other.y - own.y, other.z - own.z};
    const float inverse = rsqrt(way.x * way.x + way.y * way.y + way.z * way.z + Real(kSoftening));
    const float strength = other.w * inverse * inverse * inverse;
    sum = {sum.x + way.x * strength, sum.y + way.y * strength, sum.z + way.z * strength};
  }
  atomicAdd(&accelerations[index].x, sum.x);
  atomicAdd(&accelerations[index].y, sum.y);
  atomicAdd(&accelerations[index].z, sum.z);
}

struct Step {
  void (*kernel)(const float4*, float3*);
  unsigned threads;
  unsigned rows;
};

constexpr Step kSteps[] = {
    // 1. A thread for each body, in 64 large blocks.
    {accelerate<double, 1>, 1024, 1},
    // 2. Smaller blocks reach every multiprocessor.
    {accelerate<double, 1>, 128, 1},
    // 3. Eight threads share a body.
    {accelerate<double, 8>, 128, 8},
    // 4. The softening is a float, and so the root is too.
    {accelerate<float, 8>, 128, 8}};

// The greatest error among some bodies, as a share of their acceleration.
double error_of(const std::vector<float4>& bodies, const std::vector<float3>& accelerations) {
  double greatest = 0;
  for (int own = 0; own < kBodies; own += 1021) {
    double x = 0;
    double y = 0;
    double z = 0;
    for (const float4& other : bodies) {
      const double dx = other.x - bodies[own].x;
      const double dy = other.y - bodies[own].y;
      const double dz = other.z - bodies[own].z;
      const double strength = other.w * std::pow(kSoftening + dx * dx + dy * dy + dz * dz, -1.5);
      x += dx * strength;
      y += dy * strength;
      z += dz * strength;
    }
    const float3 found = accelerations[own];
    const double error = std::hypot(found.x - x, found.y - y, found.z - z) / std::hypot(x, y, z);
    if (!(error <= greatest)) greatest = error;
  }
  return greatest;
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> chosen(argv + 1, argv + argc);
  if (chosen.empty()) chosen = {"1", "2", "3", "4"};
  for (const std::string& name : chosen) {
    if (name.size() == 1 && name >= "1" && name <= "4") continue;
    std::fprintf(stderr, "usage: nbody [STEP...], with each from 1 to 4\n");
    return 2;
  }

  std::mt19937 random;
  std::uniform_real_distribution<float> any(0, 1);
  std::vector<float4> bodies(kBodies);
  for (float4& body : bodies) body = {any(random), any(random), any(random), any(random)};
  std::vector<float3> accelerations(kBodies);
  float4* gpu_bodies = nullptr;
  float3* gpu_accelerations = nullptr;
  cudaEvent_t start = nullptr;
  cudaEvent_t end = nullptr;
  check(cudaMalloc(&gpu_bodies, kBodies * sizeof(float4)));
  check(cudaMalloc(&gpu_accelerations, kBodies * sizeof(float3)));
  check(cudaMemcpy(gpu_bodies, bodies.data(), kBodies * sizeof(float4), cudaMemcpyHostToDevice));
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&end));

  bool are_right = true;
  for (const std::string& name : chosen) {
    const Step& step = kSteps[name[0] - '1'];
    const auto launch = [&] {
      check(cudaMemsetAsync(gpu_accelerations, 0, kBodies * sizeof(float3)));
      step.kernel<<<dim3(kBodies / step.threads, step.rows), step.threads>>>(gpu_bodies, gpu_accelerations);
      check(cudaGetLastError());
    };
    launch();
    check(cudaDeviceSynchronize());
    nvtxRangePushA("work");
    check(cudaEventRecord(start));
    for (int i = 0; i < kRepeats; ++i) launch();
    check(cudaEventRecord(end));
    check(cudaEventSynchronize(end));
    nvtxRangePop();
    check(cudaMemcpy(accelerations.data(), gpu_accelerations, kBodies * sizeof(float3),
                     cudaMemcpyDeviceToHost));
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start, end));
    const bool is_right = error_of(bodies, accelerations) < 1e-3;
    std::printf("step %s: %.4f ms, %s\n", name.c_str(), milliseconds / kRepeats,
                is_right ? "right" : "WRONG");
    are_right &= is_right;
  }
  return are_right ? 0 : 1;
}
