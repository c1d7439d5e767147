#pragma once

#include <array>
#include <exception>
#include <span>
#include <thread>

#include "counters/catalogue/catalogue.hpp"
#include "cuda/count_sum.hpp"
#include "cuda/devices.hpp"

namespace gpuprof::counters {

// Indexed by Quantity. Kernel time is in the ticks of the activity records.
using ActivityTotals = std::array<uint64_t, static_cast<size_t>(Quantity::energy)>;

// What one event set counts on one GPU, and its counts so far.
struct Meter {
  uint32_t device = 0;
  // Null if it uses no hardware counters.
  const Catalogue* catalogue = nullptr;
  bool is_sampled = false;
  cuda::Configuration configuration{};
  bool counts_activity = false;

  // Null once the context is destroyed, until work turns up in another.
  cuda::Context context = nullptr;
  // The starting thread had no context on this GPU, so the primary one was assumed.
  bool context_is_guess = false;
  bool saw_work = false;
  std::thread::id starter{};

  cuda::CountSum sum{};
  // Why counts are missing since the last start or reset.
  std::exception_ptr failure{};

  bool counts_ranges() const { return catalogue != nullptr && !is_sampled; }
  // CUPTI then patches or replays each kernel as it is launched, and passes over those of graphs.
  bool counts_at_launches() const;
  // All but sass events count the driver's own kernels too.
  bool sees_drivers_kernels() const;
  bool follows_context() const { return counts_ranges() || counts_activity; }
};

struct Reading {
  // Of Meter::configuration's metrics.
  std::vector<double> metrics;
  ActivityTotals activity{};
};

// One configuration that serves all of these meters. Throws cuda::Error with Fault::busy if there is none.
cuda::Configuration shared_configuration(std::span<Meter* const> meters);

}  // namespace gpuprof::counters
