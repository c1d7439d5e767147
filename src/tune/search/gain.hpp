// How much faster one thing is than another, from times that were taken in turns.
#pragma once

#include <span>
#include <vector>

namespace gpuprof::tune {

struct Gain {
  double speedup = 1;
  // Its 99% interval.
  double low = 1;
  double high = 1;
  // Geometric means, in seconds or joules. The speed-up is their ratio.
  double before = 0;
  double after = 0;

  bool is_real() const { return low > 1; }
};

// There must be some.
double median_of(std::vector<double> values);
// Of two pairs or more.
Gain gain_of(std::span<const double> before, std::span<const double> after);

}  // namespace gpuprof::tune
