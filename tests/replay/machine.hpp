// The state of the replay library, which stands in for the driver, NVML and the parts of CUPTI that need a
// GPU. It keeps the rules that were measured on one. These variables, read at each use, inject faults:
//
//   REPLAY_FAIL=FUNCTION=CODE   the function returns this code
//   REPLAY_DEVICES=N            there are N GPUs
//   REPLAY_CAPABILITY=NN        their compute capability, as 80 for 8.0
//   REPLAY_CUPTI_12=1           CUPTI has the version of CUDA 12.9's, and like it takes no base metric's name
//   REPLAY_TELL_PERIOD=1        the period of PM sampling is printed, in nanoseconds
//   REPLAY_SLOW_PATCHING=1      a launch under SASS metrics takes 0.6 s, and a flush is fatal until they end
//   REPLAY_SLOW_FLUSHES=1       a flush takes 50 ms, and another that begins meanwhile is fatal
//   REPLAY_KERNEL_MS=N          each piece of GPU work takes this long
//   REPLAY_LAZY_LOADING=1       the driver runs a kernel of its own as it loads the module
//   REPLAY_TIMING_IS_SAMPLED=1  concurrent records double what is sampled
//   REPLAY_RECORDS=dropped | vanished | zero | reversed | early | overlapping | unfinished
//                               what becomes of GPU work
#pragma once

#include <cuda.h>
#include <cupti.h>

#include <atomic>
#include <deque>
#include <mutex>
#include <set>
#include <string_view>

#include "replay/recording.hpp"

namespace replay {

// Kernels counted in each range of the open pass.
struct Profiler {
  struct Context* context = nullptr;
  bool each_kernel = false;
  bool counts_sass = false;
  size_t max_ranges = 0;
  uint8_t* image = nullptr;
  bool in_pass = false;
  bool in_range = false;
  std::vector<uint64_t> ranges{};
};

struct Context {
  uint32_t device = 0;
  uint32_t id = 0;
  bool is_alive = false;
  uint64_t busy_until = 0;
  uint32_t last_correlation = 0;
  Profiler* profiler = nullptr;
  bool has_loaded_kernel = false;
  // By SASS metrics or PC sampling.
  bool counts_instructions = false;
  uint64_t counted_launches = 0;
};

struct Device {
  Context primary;
  // A profiler or a sampler.
  const void* counters_holder = nullptr;
  bool is_sampling = false;
  // When each kernel that no sample holds yet ends.
  std::vector<uint64_t> unsampled;
  uint64_t sample_start = 0;
  uint64_t sample_end = 0;
};

struct PendingRecord {
  ActivityRecord record;
  uint64_t start;
  uint64_t end;
};

// Its handle is also that of its executable and of its nodes.
struct Graph {
  size_t nodes;
  CUgraphNodeType type;
};

struct Machine {
  std::recursive_mutex mutex;
  bool is_initialised = false;
  std::array<Device, 4> devices;
  std::deque<Context> created_contexts;
  uint32_t context_ids = 0;
  std::atomic<uint32_t> correlations = 0;
  bool is_capturing = false;
  bool capture_is_spoilt = false;
  std::atomic<bool> is_patching = false;
  // Work takes five seconds, on a stream that nobody waits for.
  std::atomic<bool> launches_aside = false;
  // The one that scenes instantiate and launch.
  std::atomic<Graph*> graph = nullptr;

  // The first subscription starts CUPTI's worker thread, which a fork does not copy.
  pid_t process_with_worker = 0;
  CUpti_CallbackFunc callback = nullptr;
  void* callback_data = nullptr;
  std::set<std::pair<uint32_t, uint32_t>> enabled_callbacks;

  std::set<CUpti_ActivityKind> enabled_kinds;
  bool has_pc_sampling = false;
  std::deque<PendingRecord> pending;
  size_t dropped = 0;
};

Machine& machine();
std::unique_lock<std::recursive_mutex> lock_machine();
std::vector<Context*>& context_stack();
Context* current_context();

uint64_t now();
// The one that this thread plays. However slow a tool is, its calls begin later.
uint64_t& scene_began();
// CUPTI gives the times of records and of samples on the clock that it was handed, if any.
double ticks_per_nanosecond();
uint64_t ticks_at(uint64_t time, double ticks_per_nanosecond);
int device_count();
int compute_capability();
inline constexpr int kClockKilohertz = 1'410'000;
bool records_are(std::string_view fate);
const std::string& cubin();
int injected_failure(std::string_view function);

// Each of these may call back, and so must be called without the lock.
void initialise_driver();
void activate(Context& context);
void destroy(Context& context);
void wait_for(Context& context);
void play(const Scene& scene);
inline void play(const std::string& scene) { play(recording().scenes.at(scene)); }

// With the lock.
void queue_record(ActivityRecord record, Context& context, uint32_t correlation, bool in_graph);
void count_kernel(Context& context, uint64_t end, bool in_graph);

}  // namespace replay

#define FAIL_IF_INJECTED(Result) \
  if (const int code = replay::injected_failure(__func__)) return static_cast<Result>(code)
