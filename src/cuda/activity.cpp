#include "cuda/activity.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "common/message.hpp"
#include "common/signals.hpp"
#include "cuda/activity_buffers.hpp"
#include "cuda/activity_records.hpp"

namespace gpuprof::cuda {
namespace {

struct Completed {
  std::span<uint8_t> buffer;
  size_t used;
};

struct Activity {
  std::mutex mutex;
  std::atomic<bool> registered = false;
  bool serialised = false;
  bool follows_peer_copies = false;
  bool follows_managed_memory = false;
  std::set<CUpti_ActivityKind> enabled;
  uint64_t (*clock)() = nullptr;
  uint64_t first_ticks = 0;
  std::chrono::steady_clock::time_point first_time;

  ActivityBuffers buffers;
  std::mutex queue_mutex;
  std::deque<Completed> completed;
  std::mutex delivery_mutex;
  std::shared_mutex flush_bar;
  std::array<std::atomic<ActivitySink*>, 2> sinks{};
};

Activity& activity() {
  static auto* shared = new Activity;
  return *shared;
}

void CUPTIAPI provide_buffer(uint8_t** buffer, size_t* size, size_t* max_records) {
  const std::span<uint8_t> zeros = activity().buffers.take();
  *buffer = zeros.data();
  *size = zeros.size();
  *max_records = 0;
}

void deliver_records(uint8_t* buffer, size_t bytes, ActivitySink& sink) {
  CUpti_Activity* record = nullptr;
  CUptiResult result = CUPTI_SUCCESS;
  while ((result = cupti().cuptiActivityGetNextRecord(buffer, bytes, &record)) == CUPTI_SUCCESS) {
    translate_record(*record, sink);
  }
  // The rest of the buffer holds at least the record that could not be read.
  if (result != CUPTI_ERROR_MAX_LIMIT_REACHED) sink.records_dropped(1);
}

void deliver(uint8_t* buffer, size_t bytes) {
  size_t dropped = 0;
  GPUPROF_CALL(cupti(), cuptiActivityGetNumDroppedRecords, nullptr, 0, &dropped);
  for (ActivitySink* sink : activity().sinks) {
    if (sink == nullptr) continue;
    if (bytes > 0) deliver_records(buffer, bytes, *sink);
    if (dropped > 0) sink->records_dropped(dropped);
  }
}

std::optional<Completed> take_completed(Activity& shared) {
  const std::lock_guard lock(shared.queue_mutex);
  if (shared.completed.empty()) return {};
  const Completed next = shared.completed.front();
  shared.completed.pop_front();
  return next;
}

void deliver_completed() {
  Activity& shared = activity();
  const std::lock_guard lock(shared.delivery_mutex);
  while (const std::optional<Completed> next = take_completed(shared)) {
    try {
      deliver(next->buffer.data(), next->used);
    } catch (const std::exception& error) {
      tell_user(std::string("GPU records were lost: ") + error.what());
    }
    shared.buffers.give_back(next->buffer);
  }
}

// In a storm of launches CUPTI's thread is what holds the program up, so large buffers are read on another.
void CUPTIAPI buffer_completed(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t size,
                               size_t bytes) {
  constexpr size_t kLargeBytes = 512 << 10;
  constexpr size_t kMaxWaiting = 4;
  Activity& shared = activity();
  try {
    std::unique_lock lock(shared.queue_mutex);
    shared.completed.push_back({{buffer, size}, bytes});
    const bool can_wait = bytes >= kLargeBytes && shared.completed.size() <= kMaxWaiting;
    lock.unlock();
    if (can_wait) return background_thread(deliver_completed).detach();
  } catch (const std::exception& error) {
    tell_user(std::string("GPU records may be late or lost: ") + error.what());
  }
  deliver_completed();
}

void register_with_cupti(Activity& shared) {
  // Registering a clock twice corrupts kernel times.
  if (shared.clock != nullptr) GPUPROF_CALL(cupti(), cuptiActivityRegisterTimestampCallback, shared.clock);
  uint8_t zeroed = 1;
  size_t size = sizeof zeroed;
  GPUPROF_CALL(cupti(), cuptiActivitySetAttribute, CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size,
               &zeroed);
  GPUPROF_CALL(cupti(), cuptiActivityRegisterCallbacks, provide_buffer, buffer_completed);
  shared.registered = true;
}

void enable_wanted_kinds(Activity& shared) {
  std::set<CUpti_ActivityKind> wanted;
  if (std::ranges::any_of(shared.sinks, [](const ActivitySink* sink) { return sink != nullptr; })) {
    wanted = {shared.serialised ? CUPTI_ACTIVITY_KIND_KERNEL : CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
              CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_CONTEXT};
    if (shared.follows_peer_copies || shared.sinks[static_cast<size_t>(Role::counters)] != nullptr)
      wanted.insert(CUPTI_ACTIVITY_KIND_MEMCPY2);
  }
  if (shared.sinks[static_cast<size_t>(Role::tracer)] != nullptr) wanted.insert(CUPTI_ACTIVITY_KIND_MEMORY2);
  if (shared.follows_managed_memory) wanted.insert(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  const ToolCall ours;
  for (const CUpti_ActivityKind kind : std::set(shared.enabled)) {
    if (wanted.contains(kind)) continue;
    GPUPROF_CALL(cupti(), cuptiActivityDisable, kind);
    shared.enabled.erase(kind);
  }
  for (const CUpti_ActivityKind kind : wanted) {
    if (shared.enabled.contains(kind)) continue;
    GPUPROF_CALL(cupti(), cuptiActivityEnable, kind);
    shared.enabled.insert(kind);
  }
}

}  // namespace

void use_activity_clock(uint64_t (*clock)()) {
  Activity& shared = activity();
  const std::lock_guard lock(shared.mutex);
  if (shared.registered) throw Error(Fault::busy, "CUPTI already times its records on another clock");
  shared.clock = clock;
  shared.first_ticks = clock();
  shared.first_time = std::chrono::steady_clock::now();
}

double activity_ticks_per_nanosecond() {
  const Activity& shared = activity();
  if (shared.clock == nullptr) return 1;
  const auto ticks = static_cast<double>(shared.clock() - shared.first_ticks);
  return ticks /
         std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - shared.first_time)
             .count();
}

void start_activity(Role role, ActivitySink& sink) {
  Activity& shared = activity();
  const std::lock_guard lock(shared.mutex);
  if (!shared.registered) register_with_cupti(shared);
  shared.sinks[static_cast<size_t>(role)] = &sink;
  enable_wanted_kinds(shared);
}

void stop_activity(Role role) {
  Activity& shared = activity();
  const std::lock_guard lock(shared.mutex);
  shared.sinks[static_cast<size_t>(role)] = nullptr;
  enable_wanted_kinds(shared);
}

void follow_peer_copies() {
  Activity& shared = activity();
  const std::lock_guard lock(shared.mutex);
  shared.follows_peer_copies = true;
  enable_wanted_kinds(shared);
}

void follow_managed_memory() {
  Activity& shared = activity();
  const std::lock_guard lock(shared.mutex);
  std::vector<CUpti_ActivityUnifiedMemoryCounterConfig> counters;
  for (const auto kind : {CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT}) {
    counters.push_back({CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES, kind, 0, 1});
  }
  const ToolCall ours;
  GPUPROF_CALL(cupti(), cuptiActivityConfigureUnifiedMemoryCounter, counters.data(), counters.size());
  GPUPROF_CALL(cupti(), cuptiActivityEnable, CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  shared.enabled.insert(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  shared.follows_managed_memory = true;
}

void flush_activity(Flush what) {
  if (!activity().registered) return;
  const std::shared_lock unbarred(activity().flush_bar, std::try_to_lock);
  if (!unbarred && what == Flush::finished_work) return;
  const ToolCall ours;
  GPUPROF_CALL(cupti(), cuptiActivityFlushAll,
               what == Flush::everything ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
  deliver_completed();
  const std::lock_guard lock(activity().delivery_mutex);
  deliver(nullptr, 0);
}

std::unique_lock<std::shared_mutex> bar_flushes() { return std::unique_lock(activity().flush_bar); }

void serialise_kernel_records(bool serialise) {
  Activity& shared = activity();
  const std::lock_guard lock(shared.mutex);
  if (shared.serialised == serialise) return;
  shared.serialised = serialise;
  enable_wanted_kinds(shared);
  const std::lock_guard delivery(shared.delivery_mutex);
  for (ActivitySink* sink : shared.sinks) {
    if (sink != nullptr) sink->serialisation_changed(serialise);
  }
}

}  // namespace gpuprof::cuda
