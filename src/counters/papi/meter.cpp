#include "counters/papi/meter.hpp"

#include <algorithm>
#include <set>

#include "cuda/error.hpp"

namespace gpuprof::counters {

using cuda::is_sass_metric;

bool Meter::counts_at_launches() const {
  return counts_ranges() &&
         (configuration.passes > 1 || std::ranges::any_of(configuration.metrics, is_sass_metric));
}

bool Meter::sees_drivers_kernels() const {
  return !std::ranges::all_of(configuration.metrics, is_sass_metric);
}

cuda::Configuration shared_configuration(std::span<Meter* const> meters) {
  std::set<std::string> all;
  for (const Meter* meter : meters)
    all.insert(meter->configuration.metrics.begin(), meter->configuration.metrics.end());
  for (const Meter* meter : meters) {
    // A set that replays kernels shares only with others that do: it does not see what copies do.
    const auto replays_alike = [&](const Meter* other) {
      return (other->configuration.passes > 1) == (meter->configuration.passes > 1);
    };
    if (meter->configuration.metrics.size() == all.size() && std::ranges::all_of(meters, replays_alike))
      return meter->configuration;
  }
  std::optional<cuda::Configuration> joint =
      meters.front()->catalogue->metrics().configure({all.begin(), all.end()});
  if (!joint || joint->passes > 1)
    throw cuda::Error(cuda::Fault::busy, "another event set is counting events that do not fit with these");
  return std::move(*joint);
}

}  // namespace gpuprof::counters
