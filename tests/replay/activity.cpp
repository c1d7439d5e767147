// CUPTI's callbacks and activity records.

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "replay/machine.hpp"

namespace replay {
namespace {

// Long enough that work which nobody waits for is still queued at the next call.
constexpr uint64_t kLatency = 200'000;

struct Delivery {
  std::mutex mutex;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  CUpti_TimestampCallbackFunc clock = nullptr;
  uint64_t first_ticks = 0;
  uint64_t first_time = 0;
  uint8_t* buffer = nullptr;
  size_t size = 0;
  size_t used = 0;
  std::array<std::atomic<size_t>, CUPTI_ACTIVITY_KIND_COUNT> record_sizes{};
};

Delivery& delivery() {
  static auto* state = new Delivery;
  return *state;
}

CUpti_ActivityKind kind_of(ActivityRecord& record) {
  return reinterpret_cast<CUpti_Activity*>(record.bytes.data())->kind;
}

template <class Visit>
void visit_work(ActivityRecord& record, Visit visit) {
  void* fields = record.bytes.data();
  if (kind_of(record) == CUPTI_ACTIVITY_KIND_MEMCPY) {
    visit(*static_cast<CUpti_ActivityMemcpy5*>(fields));
  } else if (kind_of(record) == CUPTI_ACTIVITY_KIND_MEMCPY2) {
    visit(*static_cast<CUpti_ActivityMemcpyPtoP4*>(fields));
  } else if (kind_of(record) == CUPTI_ACTIVITY_KIND_CDP_KERNEL) {
    visit(*static_cast<CUpti_ActivityCdpKernel*>(fields));
  } else if (kind_of(record) == CUPTI_ACTIVITY_KIND_MEMSET) {
    visit(*static_cast<CUpti_ActivityMemset4*>(fields));
  } else if (kind_of(record) == CUPTI_ACTIVITY_KIND_KERNEL ||
             kind_of(record) == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    visit(*static_cast<CUpti_ActivityKernel9*>(fields));
  }
}

void stamp(PendingRecord& pending, double rate) {
  const auto ticks = [&](uint64_t time) { return ticks_at(time, rate); };
  void* fields = pending.record.bytes.data();
  if (kind_of(pending.record) == CUPTI_ACTIVITY_KIND_MEMORY2)
    static_cast<CUpti_ActivityMemory3*>(fields)->timestamp = ticks(pending.start);
  if (kind_of(pending.record) == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) {
    auto& managed = *static_cast<CUpti_ActivityUnifiedMemoryCounter2*>(fields);
    managed.start = ticks(pending.start);
    if (managed.end != 0) managed.end = ticks(pending.start + 1000);
  }
  visit_work(pending.record, [&](auto& work) {
    const bool has_times = pending.end != 0 && pending.end <= now() && !records_are("zero");
    work.start = has_times ? ticks(pending.start) : 0;
    work.end = has_times ? ticks(pending.end) : 0;
    if (records_are("reversed")) work.end = work.start - 1;
  });
}

void open_buffer() {
  size_t max_records = 0;
  if (delivery().buffer == nullptr) delivery().request(&delivery().buffer, &delivery().size, &max_records);
}

void complete_buffer() {
  Delivery& to = delivery();
  if (to.buffer != nullptr)
    to.complete(nullptr, 0, std::exchange(to.buffer, nullptr), to.size, std::exchange(to.used, 0));
}

// The last buffer stays with CUPTI if it also has the records of unfinished work.
void deliver(std::deque<PendingRecord> records, bool are_all) {
  Delivery& to = delivery();
  if (to.request == nullptr) return;
  const double rate = ticks_per_nanosecond();
  for (PendingRecord& pending : records) {
    const std::vector<uint8_t>& bytes = pending.record.bytes;
    if (to.used + bytes.size() > to.size) complete_buffer();
    open_buffer();
    stamp(pending, rate);
    to.record_sizes.at(kind_of(pending.record)) = bytes.size();
    std::ranges::copy(bytes, to.buffer + std::exchange(to.used, to.used + bytes.size()));
  }
  are_all ? complete_buffer() : open_buffer();
}

}  // namespace

double ticks_per_nanosecond() {
  if (delivery().clock == nullptr) return 1;
  return static_cast<double>(delivery().clock() - delivery().first_ticks) /
         static_cast<double>(now() - delivery().first_time);
}

uint64_t ticks_at(uint64_t time, double ticks_per_nanosecond) {
  return delivery().first_ticks +
         static_cast<uint64_t>(static_cast<double>(time - delivery().first_time) * ticks_per_nanosecond);
}

void queue_record(ActivityRecord record, Context& context, uint32_t correlation, bool in_graph) {
  uint64_t start = now();
  uint64_t end = 0;
  visit_work(record, [&](auto& work) {
    start = records_are("early")         ? std::max(scene_began() - kLatency, context.busy_until)
            : records_are("overlapping") ? now() + kLatency
                                         : std::max(now() + kLatency, context.busy_until);
    end = records_are("unfinished")
              ? UINT64_MAX
              : start + (records_are("overlapping") ? 50'000'000 : work.end - work.start);
    if (const char* milliseconds = std::getenv("REPLAY_KERNEL_MS"))
      end = start + 1'000'000 * std::stoull(milliseconds);
    if (machine().launches_aside) {
      end = start + 5'000'000'000;
      ++work.streamId;
    } else {
      context.busy_until = std::max(context.busy_until, end);
    }
    work.correlationId = correlation;
    work.contextId = context.id;
    work.deviceId = context.device;
  });
  if (kind_of(record) == CUPTI_ACTIVITY_KIND_CONTEXT) {
    auto& described = *reinterpret_cast<CUpti_ActivityContext2*>(record.bytes.data());
    described.contextId = context.id;
    described.deviceId = context.device;
  } else if (kind_of(record) == CUPTI_ACTIVITY_KIND_MEMORY2) {
    reinterpret_cast<CUpti_ActivityMemory3*>(record.bytes.data())->contextId = context.id;
  } else if (kind_of(record) == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    static auto* names = new std::set<std::string>;
    reinterpret_cast<CUpti_ActivityKernel9*>(record.bytes.data())->name =
        names->insert(record.kernel_name).first->c_str();
    count_kernel(context, end, in_graph);
    if (machine().enabled_kinds.contains(CUPTI_ACTIVITY_KIND_KERNEL)) {
      reinterpret_cast<CUpti_Activity*>(record.bytes.data())->kind = CUPTI_ACTIVITY_KIND_KERNEL;
      // Serial records time neither a replayed kernel nor any but the first of a graph.
      const bool is_replayed =
          context.profiler != nullptr && context.profiler->each_kernel && context.profiler->in_pass;
      if (is_replayed || std::exchange(context.last_correlation, correlation) == correlation) end = 0;
    }
  }
  const CUpti_ActivityKind kind = kind_of(record) == CUPTI_ACTIVITY_KIND_CDP_KERNEL
                                      ? CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL
                                      : kind_of(record);
  if (!machine().enabled_kinds.contains(kind) || (end != 0 && records_are("vanished"))) return;
  if (end != 0 && records_are("dropped")) {
    ++machine().dropped;
  } else {
    machine().pending.push_back({std::move(record), start, end});
  }
}

}  // namespace replay

using namespace replay;

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): NVIDIA's
// names.
CUptiResult cuptiGetContextId(CUcontext context, uint32_t* id) {
  const auto lock = lock_machine();
  *id = reinterpret_cast<Context*>(context)->id;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* id) {
  *id = reinterpret_cast<Context*>(context)->device;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t /*per_thread*/, uint32_t* id) {
  const auto lock = lock_machine();
  *id = reinterpret_cast<const CUpti_ActivityKernel9*>(
            recording().scenes.at("launch").records.at(0).bytes.data())
            ->streamId +
        reinterpret_cast<uintptr_t>(stream);
  return context != nullptr ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_CONTEXT;
}

CUptiResult cuptiGetGraphExecId(CUgraphExec /*graph*/, uint32_t* id) {
  const ActivityRecord& record = recording().scenes.at("launch_graph").records.at(0);
  *id = reinterpret_cast<const CUpti_ActivityKernel9*>(record.bytes.data())->graphId;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig* /*counters*/,
                                                       uint32_t /*count*/) {
  return static_cast<CUptiResult>(injected_failure(__func__));
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* data) {
  FAIL_IF_INJECTED(CUptiResult);
  const auto lock = lock_machine();
  if (machine().callback != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  if (machine().process_with_worker == 0) machine().process_with_worker = getpid();
  machine().callback = callback;
  machine().callback_data = data;
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&machine());
  return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize() {
  machine().process_with_worker = 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*handle*/) {
  const auto lock = lock_machine();
  machine().callback = nullptr;
  machine().enabled_callbacks.clear();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle /*handle*/,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const auto lock = lock_machine();
  machine().enabled_callbacks.erase({domain, id});
  if (enable != 0) machine().enabled_callbacks.emplace(domain, id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  FAIL_IF_INJECTED(CUptiResult);
  const auto lock = lock_machine();
  std::set<CUpti_ActivityKind>& kinds = machine().enabled_kinds;
  const bool is_kernel = kind == CUPTI_ACTIVITY_KIND_KERNEL || kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  if (is_kernel && !kinds.contains(kind) &&
      (kinds.contains(CUPTI_ACTIVITY_KIND_KERNEL) || kinds.contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)))
    return CUPTI_ERROR_NOT_COMPATIBLE;
  if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && machine().has_pc_sampling)
    return CUPTI_ERROR_NOT_COMPATIBLE;
  kinds.insert(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  const auto lock = lock_machine();
  machine().enabled_kinds.erase(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute /*attribute*/, size_t* /*size*/,
                                      void* /*value*/) {
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  const std::lock_guard one_at_a_time(delivery().mutex);
  delivery().request = request;
  delivery().complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  delivery().clock = clock;
  delivery().first_ticks = clock();
  delivery().first_time = now();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t bytes, CUpti_Activity** record) {
  uint8_t* const next =
      *record == nullptr ? buffer
                         : reinterpret_cast<uint8_t*>(*record) + delivery().record_sizes.at((*record)->kind);
  if (next + sizeof(CUpti_Activity) > buffer + bytes) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  const uint32_t kind = *reinterpret_cast<const uint32_t*>(next);
  if (kind >= delivery().record_sizes.size() || delivery().record_sizes[kind] == 0)
    return CUPTI_ERROR_INVALID_KIND;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t* timestamp) {
  *timestamp = delivery().clock != nullptr ? delivery().clock() : now();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream*/, size_t* dropped) {
  const auto lock = lock_machine();
  *dropped = std::exchange(machine().dropped, 0);
  return CUPTI_SUCCESS;
}

// Unless it is forced, a flush stops at the first record of unfinished work.
CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  FAIL_IF_INJECTED(CUptiResult);
  // CUPTI would hang.
  if (machine().process_with_worker != 0 && machine().process_with_worker != getpid()) std::abort();
  if (machine().is_patching) std::abort();
  // So it would if a module were being loaded.
  if (std::getenv("REPLAY_SLOW_PATCHING") != nullptr && flags == 0 &&
      machine().devices.front().primary.counts_instructions)
    std::abort();
  if (static std::atomic<bool> is_flushing = false; std::getenv("REPLAY_SLOW_FLUSHES") != nullptr) {
    if (is_flushing.exchange(true)) std::abort();
    usleep(50'000);
    is_flushing = false;
  }
  const std::lock_guard one_at_a_time(delivery().mutex);
  auto lock = lock_machine();
  std::deque<PendingRecord>& pending = machine().pending;
  auto end = std::ranges::find_if(
      pending, [&](const PendingRecord& record) { return flags == 0 && record.end > now(); });
  std::deque<PendingRecord> ready(pending.begin(), end);
  pending.erase(pending.begin(), end);
  const bool are_all = pending.empty();
  lock.unlock();
  deliver(std::move(ready), are_all);
  return CUPTI_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
