#include <Kokkos_Core.hpp>
#include <cstdio>

constexpr int kLength = 1 << 20;

__attribute__((noinline)) void advance(const Kokkos::View<double*>& field) {
  Kokkos::parallel_for(
      "advance <field>, \"fast\"", kLength, KOKKOS_LAMBDA(int i) { field(i) += 2; });
}

int main(int count, char** words) {
  Kokkos::initialize(count, words);
  {
    const Kokkos::View<double*> field("field", kLength);
    const Kokkos::View<double*, Kokkos::HostSpace> copy("copy", kLength);
    Kokkos::Profiling::pushRegion("solve");
    for (int step = 0; step < 3; ++step) advance(field);
    double sum = 0;
    Kokkos::parallel_reduce(
        "sum", kLength, KOKKOS_LAMBDA(int i, double& own) { own += field(i); }, sum);
    Kokkos::Profiling::popRegion();
    Kokkos::deep_copy(copy, field);
    std::printf("%g %g\n", sum / kLength, copy(7));
  }
  Kokkos::finalize();
}
