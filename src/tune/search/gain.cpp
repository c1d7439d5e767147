#include "tune/search/gain.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace gpuprof::tune {
namespace {

// Student's t for 99%, by the degrees of freedom. The last is a little wide for more.
constexpr std::array kStudent = {63.66, 9.92, 5.84, 4.60, 4.03, 3.71, 3.50, 3.36,
                                 3.25,  3.17, 3.11, 3.05, 3.01, 2.98, 2.95};

double geometric_mean(std::span<const double> values) {
  const auto add = [](double sum, double value) { return sum + std::log(value); };
  return std::exp(std::accumulate(values.begin(), values.end(), 0.0, add) /
                  static_cast<double>(values.size()));
}

}  // namespace

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

Gain gain_of(std::span<const double> before, std::span<const double> after) {
  std::vector<double> logarithms(before.size());
  std::ranges::transform(before, after, logarithms.begin(),
                         [](double a, double b) { return std::log(a / b); });
  const auto pairs = static_cast<double>(logarithms.size());
  const double mean = std::accumulate(logarithms.begin(), logarithms.end(), 0.0) / pairs;
  double squares = 0;
  for (const double each : logarithms) squares += (each - mean) * (each - mean);
  const double margin = kStudent.at(std::min(logarithms.size() - 1, kStudent.size()) - 1) *
                        std::sqrt(squares / (pairs - 1) / pairs);
  return {std::exp(mean), std::exp(mean - margin), std::exp(mean + margin), geometric_mean(before),
          geometric_mean(after)};
}

}  // namespace gpuprof::tune
