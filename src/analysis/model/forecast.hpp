// The model's estimates for the kernels of a program, beside their measured times.
#pragma once

#include <span>

#include "analysis/model/confidence.hpp"

namespace gpuprof::analysis::model {

struct WhatIf {
  std::optional<double> threads_per_block{};
  std::optional<double> registers{};
  std::optional<double> occupancy{};
  bool coalesces = false;
  std::optional<events::Machine> machine{};

  bool is_asked() const { return threads_per_block || registers || occupancy || coalesces || machine; }
};

// Of one geometry. Times are of one launch.
struct KernelForecast {
  std::string name;
  std::string library;
  profile::Geometry geometry;
  uint64_t launches;
  double measured_seconds;
  Estimate estimate;
  Confidence confidence;
  double roofline_seconds;
  double paper_seconds;
  // Empty if nothing was asked, or the changed kernel does not fit.
  std::optional<Estimate> changed;
};

struct Forecast {
  std::string machine;
  bool has_what_if = false;
  // The one with the most time first.
  std::vector<KernelForecast> kernels{};
  std::vector<std::string> notes{};
};

// Throws std::runtime_error if the runs do not belong together, or no kernel has the counts that the model needs.
void require_counts(std::span<const profile::Profile> runs);
Forecast forecast(std::span<const profile::Profile> runs, const events::Machine& machine, const WhatIf& what_if);

}  // namespace gpuprof::analysis::model
