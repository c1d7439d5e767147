// How wanted events are counted on a chip. It needs no GPU.
#pragma once

#include "counters/catalogue/catalogue.hpp"
#include "counters/catalogue/requested_metrics.hpp"
#include "events/measurements.hpp"

namespace gpuprof::counters {

struct Column {
  std::string name;
  Event event;

  // `values` are those of the configuration's metrics.
  double value(const cuda::Configuration& configuration, std::span<const double> values) const;
};

// Events that are counted together.
struct Turn {
  std::vector<Column> columns;
  cuda::Configuration configuration;
};

struct Plan {
  // Counted for each replayed kernel.
  static constexpr const char* kDuration = "gpu__time_duration.sum";

  std::vector<Turn> turns;
  events::Gathering gathering = events::Gathering::at_once;
  // What is left out, and why.
  std::vector<std::string> refusals;
};

Plan plan_kernel_counts(std::span<const RequestedEvent> wanted, const Catalogue& catalogue,
                        bool allow_replay);
// It has one turn at most: events that do not fit with earlier ones are refused.
Plan plan_tracks(std::span<const RequestedEvent> wanted, const Catalogue& catalogue);

}  // namespace gpuprof::counters
