// CUPTI's records of the GPU's work, shared by the tracer and the counters. Every function throws Error.
#pragma once

#include <cstdint>
#include <mutex>
#include <shared_mutex>

#include "cuda/callbacks.hpp"
#include "events/gpu_work.hpp"

namespace gpuprof::cuda {

// Called on any thread, and never on two at once.
class ActivitySink {
 public:
  virtual ~ActivitySink() = default;
  // `kernel_name` is mangled, and null for other work.
  virtual void work_done(const events::GpuWork& work, const char* kernel_name) = 0;
  virtual void records_dropped(uint64_t count) = 0;
  virtual void context_described(const events::GpuContext& /*context*/) {}
  virtual void memory_changed(const events::MemoryChange& /*change*/) {}
  virtual void serialisation_changed(bool /*active*/) {}
};

// Has records timed on this clock. Takes effect only before the first start_activity().
void use_activity_clock(uint64_t (*clock)());
double activity_ticks_per_nanosecond();

// `sink` must never be destroyed.
void start_activity(Role role, ActivitySink& sink);
void stop_activity(Role role);
// A tracer gets copies between contexts only from then on, as CUPTI's search for them slows the launch of a
// graph by a fifth.
void follow_peer_copies();
// Adds the faults and migrations of managed memory. CUDA must be initialised.
void follow_managed_memory();

enum class Flush {
  // Holds back any buffer that has a record of unfinished work.
  finished_work,
  // Gives unfinished work up, as records without times.
  everything,
};
void flush_activity(Flush what);
// CUPTI deadlocks if it is flushed while it patches a kernel. Flushes of finished work do nothing while this
// is held.
[[nodiscard]] std::unique_lock<std::shared_mutex> bar_flushes();

// Timing kernels concurrently adds instructions to them, which the counters would count. Nothing may be
// launched during the switch.
void serialise_kernel_records(bool serialise);

}  // namespace gpuprof::cuda
