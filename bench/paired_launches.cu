// Prints the host's nanoseconds for a plain launch, for the floor of self-timing and for a probed launch:
// paired_launches async|sync. They take short turns in one process, as two processes differ by more than they
// do.

#include <algorithm>
#include <array>
#include <chrono>
#include <string>
#include <vector>

#include "unprobed_launches.hpp"
#include "workload/cuda_checks.cuh"

namespace {

constexpr int kTurns = 101;
constexpr int kLaunchesInTurn = 400;

__device__ unsigned long long kernels_run;

__global__ void tiny() { atomicAdd(&kernels_run, 1); }

void launch_probed(int count, cudaStream_t stream, bool waits) {
  for (int i = 0; i < count; ++i) {
    tiny<<<1, 1, 0, stream>>>();
    if (waits) CHECK(cudaStreamSynchronize(stream));
  }
}

double nanoseconds_of_launch(LaunchLoop* loop, cudaStream_t stream, bool waits) {
  const auto start = std::chrono::steady_clock::now();
  loop(kLaunchesInTurn, stream, waits);
  CHECK(cudaStreamSynchronize(stream));
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  CHECK(cudaGetLastError());
  return time.count() / kLaunchesInTurn;
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc != 2);
  const bool waits = std::string(argv[1]) == "sync";
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  const std::array loops = {launch_plain, launch_floor, launch_probed};
  std::array<std::vector<double>, loops.size()> times;
  for (int turn = 0; turn < kTurns; ++turn) {
    for (size_t step = 0; step < loops.size(); ++step) {
      const size_t which = (turn + step) % loops.size();
      times[which].push_back(nanoseconds_of_launch(loops[which], stream, waits));
    }
  }
  std::printf("RESULT");
  for (std::vector<double>& turns : times) {
    std::sort(turns.begin(), turns.end());
    std::printf(" %f", turns[kTurns / 2]);
  }
  std::printf("\n");
}
