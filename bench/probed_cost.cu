// What probed counts cost on an idle GPU. Prints the microseconds of a start and stop, and of a read, each
// with no launch and with one that has ended; and of a launch of an empty kernel without and with counting.

#include <papi.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

__global__ void touch(float* value) { *value += 1; }

void check(int status) {
  if (status == 0) return;
  std::fprintf(stderr, "a call failed with %d\n", status);
  std::exit(1);
}

template <class Body>
double microseconds(Body body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

template <class Measure>
double median_of(Measure measure) {
  std::vector<double> times(501);
  std::generate(times.begin(), times.end(), measure);
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

}  // namespace

int main() {
  float* value = nullptr;
  check(cudaMalloc(&value, sizeof *value));
  int set = PAPI_NULL;
  long long count = 0;
  check(PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT);
  check(PAPI_create_eventset(&set));
  check(PAPI_add_named_event(set, "cuda:::flops_fp32:mode=probed"));
  const auto launch = [&](int launches) {
    for (int i = 0; i < launches; ++i) touch<<<1, 1>>>(value);
    check(cudaDeviceSynchronize());
  };
  const auto start_and_stop = [&](int launches) {
    const double start = microseconds([&] { check(PAPI_start(set)); });
    launch(launches);
    const double stop = microseconds([&] { check(PAPI_stop(set, &count)); });
    check(count != launches);
    return start + stop;
  };
  std::printf("RESULT");
  for (const int launches : {0, 1}) std::printf(" %.2f", median_of([&] { return start_and_stop(launches); }));
  const auto one_launch = [&] { return microseconds([&] { launch(50); }) / 50; };
  const double uncounted = median_of(one_launch);
  check(PAPI_start(set));
  for (const int launches : {0, 1}) {
    std::printf(" %.2f", median_of([&] {
                  launch(launches);
                  return microseconds([&] { check(PAPI_read(set, &count)); });
                }));
  }
  std::printf(" %.2f %.2f\n", uncounted, median_of(one_launch));
  check(PAPI_stop(set, &count));
}
