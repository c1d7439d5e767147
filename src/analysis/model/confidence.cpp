#include "analysis/model/confidence.hpp"

#include "common/text.hpp"

namespace gpuprof::analysis::model {
namespace {

// A factor either way. The first three hold four of five kernels of the fitting half.
constexpr double kAtOneBound = 1.1;
constexpr double kOtherwise = 1.2;
constexpr double kWithoutCode = 1.25;
constexpr double kOutside = 2;

std::vector<std::string> departures(const Estimate& estimate, const Work& work, const Launches& launches,
                                    const events::Machine& machine) {
  constexpr double kShortestSeconds = 5e-6;
  constexpr double kMostUneven = 2;
  constexpr double kMostVariation = 2;
  std::vector<std::string> reasons;
  const auto add = [&](bool holds, const char* reason) {
    if (holds) reasons.emplace_back(reason);
  };
  add(!contains_any(machine.name, {"H100", "H200"}), "its GPU is no H100 or H200");
  add(!work.is_whole, "some of its counts are guessed from others");
  add(estimate.seconds < kShortestSeconds, "it is shorter than 5 us");
  add(launches.is_mixed, "its run does not tell its geometries apart");
  add(work.habits.unevenness > kMostUneven, "its work is very uneven");
  add(work.textures > work.loads, "it mostly reads textures");
  add(work.code.has(code::Operation::wait) && !work.code.has(code::Operation::asynchronous_tensor) &&
          !work.code.has(code::Operation::asynchronous_copy),
      "it waits at fences or sleeps");
  const std::vector<profile::SampledLaunch>& samples = launches.group.samples;
  // The first finds the caches cold.
  if (samples.size() > 2) {
    const auto [least, most] =
        std::ranges::minmax(std::span(samples).subspan(1), {}, &profile::SampledLaunch::ticks);
    add(static_cast<double>(most.ticks) > kMostVariation * static_cast<double>(least.ticks),
        "its launches differ in their work");
  }
  return reasons;
}

}  // namespace

Confidence confidence_in(const Estimate& estimate, const Work& work, const Launches& launches,
                         const events::Machine& machine) {
  constexpr double kClearLead = 0.75;
  std::vector<std::string> outside = departures(estimate, work, launches, machine);
  const bool is_at_one_bound = !estimate.limit().ends_with("latency") &&
                               estimate.bounds.at(1).cycles < kClearLead * estimate.bounds.front().cycles;
  const double factor = !outside.empty()          ? kOutside
                        : is_at_one_bound         ? kAtOneBound
                        : work.code.steps.empty() ? kWithoutCode
                                                  : kOtherwise;
  return {estimate.seconds / factor, estimate.seconds * factor, std::move(outside)};
}

}  // namespace gpuprof::analysis::model
