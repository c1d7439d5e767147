// CUPTI's records of the GPU's work, shared by the tracer and the counters. Every function throws Error.
#pragma once

#include <cstdint>
#include <mutex>

#include "cuda/callbacks.hpp"
#include "events/gpu_work.hpp"

namespace gpuprof::cuda {

enum class KernelTiming {
  // They add instructions to a kernel, which the counters would count.
  concurrent_records,
  // The GPU runs one kernel at a time.
  serial_records,
  events,
};

// Called on any thread, and never on two at once.
class ActivitySink {
 public:
  virtual ~ActivitySink() = default;
  // `kernel_name` is mangled, and null for other work.
  virtual void work_done(const events::GpuWork& work, const char* kernel_name) = 0;
  virtual void records_dropped(uint64_t count) = 0;
  virtual void context_described(const events::GpuContext& /*context*/) {}
  virtual void memory_changed(const events::MemoryChange& /*change*/) {}
  virtual void kernel_timing_changed(KernelTiming /*timing*/) {}
};

// Has records timed on this clock. Takes effect only before the first start_activity().
void use_activity_clock(uint64_t (*clock)());
// CUPTI's clock unless it is given one.
uint64_t time_of_day();
// Now, on that clock.
uint64_t activity_ticks();
double activity_ticks_per_nanosecond();

// `sink` must never be destroyed.
void start_activity(Role role, ActivitySink& sink);
void stop_activity(Role role);
// A tracer gets copies between contexts only from then on, as CUPTI's search for them slows the launch of a
// graph by a fifth.
void follow_peer_copies();
// Adds the faults and migrations of managed memory. CUDA must be initialised.
void follow_managed_memory();
// Adds or takes back another client's request for a kind of record. The numbers are CUPTI's.
int enable_for_other_client(uint32_t kind, bool enable);
void disable_all_for_other_client();
// A client that calls CUPTI behind our back takes the records while it runs, and turns them off as it ends.
// If they are off, this turns them on again for us, and is true.
bool reclaim_activity();
// For when CUPTI has been finalised. The next start_activity() sets it up again.
void forget_activity_settings();

enum class Flush {
  // Holds back all from the first record of unfinished work on.
  finished_work,
  // Gives unfinished work up, as records without times.
  everything,
};
// Returns whether CUPTI may still hold records.
bool flush_activity(Flush what);

// While CUPTI counts instructions, it deadlocks if it is flushed as a kernel is launched or a module is
// loaded, and any thread may do the latter at any time. Flushes of finished work do nothing while one of
// these lives.
class FlushBar {
 public:
  // Waits for the flushes that have begun.
  FlushBar();
  FlushBar(const FlushBar&) = delete;
  FlushBar& operator=(const FlushBar&) = delete;
  ~FlushBar();
};

// Nothing may be launched during the switch. The caller sees to the events, with event_timer.hpp.
void time_kernels_by(KernelTiming timing);
// Serial records stand in for events while another client wants records.
KernelTiming kernel_timing();
bool are_kernels_recorded();

}  // namespace gpuprof::cuda
