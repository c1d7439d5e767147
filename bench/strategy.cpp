// How many tries the tuner's strategy needs to come within 10% of the best of a fully measured space.
// Usage: strategy [SEEDS] <T4.json, for a file of Kernel Tuner's results.

#include "tune/search/strategy.hpp"

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

using namespace gpuprof::tune;

namespace {

constexpr double kNearEnough = 1.1;

std::optional<double> time_of(const nlohmann::json& result) {
  for (const auto& measurement : result.at("measurements")) {
    if (measurement.at("name") == "time" && measurement.at("value").is_number())
      return measurement.at("value");
  }
  return {};
}

void measure(size_t seeds) {
  std::map<Configuration, std::optional<double>> times;
  std::map<std::string, std::set<nlohmann::json>> values;
  double best = INFINITY;
  for (const nlohmann::json results = nlohmann::json::parse(std::cin).at("results");
       const auto& result : results) {
    Configuration configuration;
    for (const auto& [name, value] : result.at("configuration").items()) {
      configuration[name] = value.dump();
      values[name].insert(value);
    }
    best = std::min(best, (times[configuration] = time_of(result)).value_or(best));
  }
  std::vector<Parameter> parameters;
  for (const auto& [name, sorted] : values) {
    parameters.push_back({name, {}});
    for (const nlohmann::json& value : sorted) parameters.back().values.push_back(value.dump());
  }
  const Space space(parameters,
                    [&](const Configuration& configuration) { return times.contains(configuration); });
  const auto is_near = [&](const std::optional<double>& time) { return time && *time <= kNearEnough * best; };
  const auto near = std::ranges::count_if(times, [&](const auto& entry) { return is_near(entry.second); });

  std::vector<size_t> tries(seeds, 1);
  for (size_t seed = 0; seed < seeds; ++seed) {
    Strategy strategy(space, {}, seed);
    for (size_t index = 0; !is_near(times.at(space.at(index = strategy.next().value()))); ++tries[seed])
      strategy.tell(index, times.at(space.at(index)));
  }
  std::ranges::sort(tries);
  const double mean = std::accumulate(tries.begin(), tries.end(), 0.0) / static_cast<double>(seeds);
  const double at_random = static_cast<double>(times.size() + 1) / static_cast<double>(near + 1);
  std::printf(
      "%zu points, %td near the best; tries at random %.0f, with the strategy %.0f (%zu to %zu): %.2f\n",
      times.size(), near, at_random, mean, tries.front(), tries.back(), mean / at_random);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    measure(argc > 1 ? std::max(std::stoul(argv[1]), 1UL) : 20);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
