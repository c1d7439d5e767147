#include "cuda/activity.hpp"

#include <sys/mman.h>
#include <unistd.h>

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
#include "cuda/count_channel.hpp"
#include "cuda/event_timer.hpp"
#include "cuda/other_activity.hpp"

namespace gpuprof::cuda {
namespace {

struct Completed {
  std::span<uint8_t> buffer;
  size_t used;
};

struct Activity {
  std::mutex mutex;
  std::atomic<bool> registered = false;
  std::atomic<KernelTiming> timing = KernelTiming::concurrent_records;
  bool follows_peer_copies = false;
  bool follows_managed_memory = false;
  std::set<CUpti_ActivityKind> enabled;
  // Any kind of kernel record is there as the concurrent one.
  std::set<CUpti_ActivityKind> of_other_client;
  uint64_t (*clock)() = nullptr;
  uint64_t first_ticks = 0;
  std::chrono::steady_clock::time_point first_time;

  ActivityBuffers buffers;
  std::mutex queue_mutex;
  std::deque<Completed> completed;
  std::mutex delivery_mutex;
  // A flush writes to the buffer that CUPTI keeps, which another flush may be reading.
  std::mutex flush_mutex;
  std::atomic<int> flush_bars = 0;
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

class AllSinks final : public ActivitySink {
 public:
  void work_done(const events::GpuWork& work, const char* kernel_name) override {
    if (!is_work_for_counts(work, kernel_name)) tell(&ActivitySink::work_done, work, kernel_name);
  }
  void records_dropped(uint64_t count) override { tell(&ActivitySink::records_dropped, count); }
  void context_described(const events::GpuContext& context) override {
    tell(&ActivitySink::context_described, context);
  }
  void memory_changed(const events::MemoryChange& change) override {
    tell(&ActivitySink::memory_changed, change);
  }

 private:
  static void tell(auto method, const auto&... arguments) {
    for (ActivitySink* sink : activity().sinks) {
      if (sink != nullptr) (sink->*method)(arguments...);
    }
  }
};

void deliver_drops() {
  size_t dropped = 0;
  GPUPROF_CALL(cupti(), cuptiActivityGetNumDroppedRecords, nullptr, 0, &dropped);
  if (dropped > 0) AllSinks().records_dropped(dropped);
}

void deliver(std::span<uint8_t> records, const void* last_read) {
  AllSinks sinks;
  const bool is_shared = other_activity().has_callbacks();
  CUpti_Activity* record = nullptr;
  CUptiResult result = cupti().cuptiActivityGetNextRecord(records.data(), records.size(), &record);
  while (result == CUPTI_SUCCESS) {
    if (std::less<const void*>()(last_read, record) || !work_of(*record)) translate_record(*record, sinks);
    const auto* const start = reinterpret_cast<const uint8_t*>(record);
    result = cupti().cuptiActivityGetNextRecord(records.data(), records.size(), &record);
    if (is_shared)
      other_activity().offer({start, result == CUPTI_SUCCESS ? reinterpret_cast<uint8_t*>(record)
                                                             : records.data() + records.size()});
  }
  // The rest of the buffer holds at least the record that could not be read.
  if (result != CUPTI_ERROR_MAX_LIMIT_REACHED) sinks.records_dropped(1);
}

// A client that has replaced our callbacks gets the buffers that CUPTI had from us, and may free them.
bool is_mapped(std::span<uint8_t> buffer) {
  const size_t into_page = reinterpret_cast<uintptr_t>(buffer.data()) % getpagesize();
  return msync(buffer.data() - into_page, into_page + buffer.size(), MS_ASYNC) == 0;
}

// A flush completes the records before the first unfinished one, though it keeps their buffer.
void deliver_finished_part(ActivityBuffers::Loan& loan) {
  if (!is_mapped(loan.buffer)) return;
  AllSinks sinks;
  auto* record = static_cast<CUpti_Activity*>(loan.last_read);
  while (cupti().cuptiActivityGetNextRecord(loan.buffer.data(), loan.buffer.size(), &record) ==
         CUPTI_SUCCESS) {
    // CUPTI's thread may be writing the record. Only those of work show by their times that they are whole.
    const std::optional<events::GpuWork> work = work_of(*record);
    if (work &&
        (!work->has_valid_times() || work->start < activity().first_ticks || work->end > activity_ticks()))
      return;
    loan.last_read = record;
    if (work) translate_record(*record, sinks);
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
  // Another client may call CUDA as it is given a buffer, and that must not lead to a flush.
  const ToolCall ours;
  Activity& shared = activity();
  const std::lock_guard lock(shared.delivery_mutex);
  while (const std::optional<Completed> next = take_completed(shared)) {
    ActivityBuffers::Loan* const loan = shared.buffers.loan_of(next->buffer.data());
    try {
      deliver_drops();
      if (next->used > 0)
        deliver(next->buffer.first(next->used), loan != nullptr ? loan->last_read : nullptr);
    } catch (const std::exception& error) {
      tell_user(std::string("GPU records were lost: ") + error.what());
    }
    if (loan != nullptr) shared.buffers.give_back(*loan, next->used);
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

CUpti_ActivityKind kernel_kind(const Activity& shared) {
  return shared.timing == KernelTiming::concurrent_records ? CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL
                                                           : CUPTI_ACTIVITY_KIND_KERNEL;
}

bool wants_kernel_records(const Activity& shared) {
  return shared.timing != KernelTiming::events ||
         shared.of_other_client.contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

std::set<CUpti_ActivityKind> wanted_kinds(const Activity& shared) {
  std::set<CUpti_ActivityKind> wanted;
  if (are_kernels_recorded()) {
    wanted = {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_CONTEXT};
    if (wants_kernel_records(shared)) wanted.insert(kernel_kind(shared));
    if (shared.follows_peer_copies || shared.sinks[static_cast<size_t>(Role::counters)] != nullptr)
      wanted.insert(CUPTI_ACTIVITY_KIND_MEMCPY2);
  }
  if (shared.sinks[static_cast<size_t>(Role::tracer)] != nullptr) wanted.insert(CUPTI_ACTIVITY_KIND_MEMORY2);
  if (shared.follows_managed_memory) wanted.insert(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  for (const CUpti_ActivityKind kind : shared.of_other_client)
    wanted.insert(is_kernel_kind(kind) ? kernel_kind(shared) : kind);
  return wanted;
}

void enable_wanted_kinds(Activity& shared) {
  const std::set<CUpti_ActivityKind> wanted = wanted_kinds(shared);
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

uint64_t time_of_day() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

uint64_t activity_ticks() { return activity().clock != nullptr ? activity().clock() : time_of_day(); }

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

int enable_for_other_client(uint32_t kind, bool enable) {
  Activity& shared = activity();
  const std::lock_guard lock(shared.mutex);
  if (!shared.registered) register_with_cupti(shared);
  const auto asked = static_cast<CUpti_ActivityKind>(kind);
  const CUpti_ActivityKind request = is_kernel_kind(asked) ? CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL : asked;
  const CUpti_ActivityKind actual = is_kernel_kind(asked) ? kernel_kind(shared) : asked;
  const ToolCall ours;
  if (!enable) {
    shared.of_other_client.erase(request);
    if (wanted_kinds(shared).contains(actual)) return CUPTI_SUCCESS;
    shared.enabled.erase(actual);
    return cupti().cuptiActivityDisable(actual);
  }
  if (!shared.enabled.contains(actual)) {
    if (const CUptiResult result = cupti().cuptiActivityEnable(actual); result != CUPTI_SUCCESS)
      return result;
  }
  shared.enabled.insert(actual);
  shared.of_other_client.insert(request);
  return CUPTI_SUCCESS;
}

void disable_all_for_other_client() {
  Activity& shared = activity();
  const std::lock_guard lock(shared.mutex);
  shared.of_other_client.clear();
  enable_wanted_kinds(shared);
}

bool reclaim_activity() {
  Activity& shared = activity();
  const std::lock_guard lock(shared.mutex);
  if (!shared.enabled.contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)) return false;
  const ToolCall ours;
  // CUPTI does not tell which kinds are on, but it refuses one kind of kernel record beside the other.
  const CUptiResult result = cupti().cuptiActivityEnable(CUPTI_ACTIVITY_KIND_KERNEL);
  if (result == CUPTI_ERROR_NOT_COMPATIBLE) return false;
  check(result, "cuptiActivityEnable");
  GPUPROF_CALL(cupti(), cuptiActivityDisable, CUPTI_ACTIVITY_KIND_KERNEL);
  // What that client has yet to fetch goes to it.
  GPUPROF_CALL(cupti(), cuptiActivityFlushAll, 0);
  deliver_completed();
  {
    const std::lock_guard delivery(shared.delivery_mutex);
    shared.buffers.forget_loans();
  }
  GPUPROF_CALL(cupti(), cuptiActivityRegisterCallbacks, provide_buffer, buffer_completed);
  shared.enabled.clear();
  enable_wanted_kinds(shared);
  return true;
}

void forget_activity_settings() {
  Activity& shared = activity();
  const std::lock_guard lock(shared.mutex);
  shared.registered = false;
  shared.enabled.clear();
}

bool flush_activity(Flush what) {
  if (!activity().registered) return false;
  const std::lock_guard flushing(activity().flush_mutex);
  if (activity().flush_bars > 0 && what == Flush::finished_work) return true;
  const ToolCall ours;
  GPUPROF_CALL(cupti(), cuptiActivityFlushAll,
               what == Flush::everything ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
  deliver_completed();
  const std::lock_guard lock(activity().delivery_mutex);
  deliver_drops();
  AllSinks sinks;
  if (what == Flush::everything) release_waiting_work(sinks);
  const bool has_timed_kernels = deliver_timed_kernels(sinks, what);
  const std::vector<ActivityBuffers::Loan*> kept = activity().buffers.loans();
  for (ActivityBuffers::Loan* loan : kept) deliver_finished_part(*loan);
  return !kept.empty() || has_timed_kernels;
}

FlushBar::FlushBar() {
  const std::lock_guard lock(activity().flush_mutex);
  ++activity().flush_bars;
}

FlushBar::~FlushBar() { --activity().flush_bars; }

KernelTiming kernel_timing() {
  const KernelTiming timing = activity().timing;
  if (timing != KernelTiming::events) return timing;
  const std::lock_guard lock(activity().mutex);
  return wants_kernel_records(activity()) ? KernelTiming::serial_records : timing;
}

bool are_kernels_recorded() {
  return std::ranges::any_of(activity().sinks, [](const ActivitySink* sink) { return sink != nullptr; });
}

void time_kernels_by(KernelTiming timing) {
  Activity& shared = activity();
  const std::lock_guard lock(shared.mutex);
  shared.timing = timing;
  enable_wanted_kinds(shared);
  const std::lock_guard delivery(shared.delivery_mutex);
  for (ActivitySink* sink : shared.sinks) {
    if (sink != nullptr)
      sink->kernel_timing_changed(timing == KernelTiming::events && wants_kernel_records(shared)
                                      ? KernelTiming::serial_records
                                      : timing);
  }
}

}  // namespace gpuprof::cuda
