// Prints the microseconds that an empty parallel region of two threads takes.

#include <chrono>
#include <cstdio>

namespace {

[[gnu::noinline]] void empty_regions(int count) {
  for (int i = 0; i < count; ++i) {
#pragma omp parallel num_threads(2)
    __asm__ volatile("");
  }
}

}  // namespace

int main() {
  constexpr int kRegions = 300'000;
  empty_regions(kRegions / 10);
  const auto start = std::chrono::steady_clock::now();
  empty_regions(kRegions);
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  std::printf("RESULT %f\n", time.count() / kRegions);
}
