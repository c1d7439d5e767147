#include "cuda/event_timer.hpp"

#include <cmath>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "cuda/jit.hpp"
#include "cuda/kernel_launch.hpp"
#include "cuda/probe_api.hpp"

namespace gpuprof::cuda {
namespace {

// The driver gives the time between events as a float, and the two clocks drift apart.
constexpr auto kAnchorLife = std::chrono::milliseconds(100);
// A program that only counts has no thread that flushes.
constexpr uint64_t kLaunchesBetweenFlushes = 4096;

struct ElapsedApi {
  Library library;
  GPUPROF_FUNCTION(cuEventElapsedTime);
};

// An event of an idle stream, and the host's time just before it. So a kernel's times are early if anything,
// and it never seems to end after a wait for it.
struct Anchor {
  CUevent event;
  uint64_t ticks;
};

struct TimedKernel {
  // Its start is that of the launch until it is delivered.
  events::GpuWork work;
  const char* name;
  std::shared_ptr<const Anchor> anchor;
  CUevent start;
  CUevent end;
};

struct TimedStream {
  std::deque<TimedKernel> kernels;
  uint64_t last_end = 0;
};

struct ContextTimers {
  CUstream idle_stream = nullptr;
  std::vector<CUevent> spare_events;
  std::deque<std::shared_ptr<const Anchor>> anchors;
  std::chrono::steady_clock::time_point anchored_at;
  std::map<uint32_t, TimedStream> streams;

  CUevent record_in(void* stream) {
    if (spare_events.empty()) {
      CUevent made = nullptr;
      GPUPROF_CALL(probe_api(), cuEventCreate, &made, CU_EVENT_DEFAULT);
      spare_events.push_back(made);
    }
    CUevent event = spare_events.back();
    GPUPROF_CALL(probe_api(), cuEventRecord, event, static_cast<CUstream>(stream));
    spare_events.pop_back();
    return event;
  }

  std::shared_ptr<const Anchor> anchor() {
    const auto now = std::chrono::steady_clock::now();
    if (!anchors.empty() && now - anchored_at < kAnchorLife) return anchors.back();
    for (; !anchors.empty() && anchors.front().use_count() == 1; anchors.pop_front())
      spare_events.push_back(anchors.front()->event);
    if (idle_stream == nullptr) {
      GPUPROF_CALL(probe_api(), cuStreamCreateWithPriority, &idle_stream, CU_STREAM_NON_BLOCKING, 0);
      // A stream's first work is slow.
      spare_events.push_back(record_in(idle_stream));
    }
    const uint64_t ticks = activity_ticks();
    anchored_at = now;
    return anchors.emplace_back(std::make_shared<Anchor>(Anchor{record_in(idle_stream), ticks}));
  }
};

struct Timers {
  std::mutex mutex;
  std::map<Context, ContextTimers> contexts;
  std::set<std::string, std::less<>> names;
  uint64_t launches = 0;
};

Timers& timers() {
  static auto* shared = new Timers;
  return *shared;
}

thread_local const ApiFunction* timed_call = nullptr;
thread_local std::optional<TimedKernel> launching;

// False if it has not ended. One that faulted has no times.
bool read_times(TimedKernel& kernel, uint64_t not_before) {
  static const auto* const kApi = new ElapsedApi{driver().library};
  float offset = 0;
  float length = 0;
  CUresult result = kApi->cuEventElapsedTime(&length, kernel.start, kernel.end);
  if (result == CUDA_SUCCESS) result = kApi->cuEventElapsedTime(&offset, kernel.anchor->event, kernel.end);
  if (result == CUDA_ERROR_NOT_READY) return false;
  const auto ticks_of = [rate = 1e6 * activity_ticks_per_nanosecond()](float milliseconds) {
    return static_cast<uint64_t>(std::llround(std::max(milliseconds, 0.0F) * rate));
  };
  const uint64_t end = kernel.anchor->ticks + ticks_of(offset);
  events::GpuWork& work = kernel.work;
  work.start = std::max({work.start, not_before, end - ticks_of(length)});
  work.end = std::max(end, work.start + 1);
  if (result != CUDA_SUCCESS) work.start = work.end = 0;
  return true;
}

}  // namespace

void begin_timing_by_events(const ApiCall& call) {
  const KernelLaunch launch = launch_of(call);
  // Its loading would be timed too.
  if (!load_kernel(call)) return;
  const ToolCall ours;
  const BesideCaptures beside_captures;
  const FunctionUsage usage = usage_of(function_of(launch.kernel));
  events::GpuWork work{.device = device_of(call.context),
                       .context = id_of(call.context),
                       .stream = remembered_id_of_stream(
                           call.context, launch.stream == CU_STREAM_PER_THREAD ? nullptr : launch.stream,
                           launch.stream == CU_STREAM_PER_THREAD),
                       .correlation = call.correlation,
                       .start = activity_ticks(),
                       .grid = launch.grid,
                       .block = launch.block,
                       .static_shared_bytes = usage.static_shared_bytes,
                       .dynamic_shared_bytes = launch.shared_bytes,
                       .registers = usage.registers};
  Timers& shared = timers();
  const std::lock_guard lock(shared.mutex);
  ContextTimers& own = shared.contexts[call.context];
  launching = {work, shared.names.emplace(call.kernel_name).first->c_str(), own.anchor(),
               own.record_in(launch.stream), nullptr};
  timed_call = &call.function;
}

void end_timing_by_events(const ApiCall& call) {
  if (timed_call != &call.function) return;
  timed_call = nullptr;
  TimedKernel kernel = *std::exchange(launching, std::nullopt);
  const ToolCall ours;
  const BesideCaptures beside_captures;
  Timers& shared = timers();
  std::unique_lock lock(shared.mutex);
  ContextTimers& own = shared.contexts[call.context];
  if (!call.succeeded) return own.spare_events.push_back(kernel.start);
  kernel.end = own.record_in(launch_of(call).stream);
  own.streams[kernel.work.stream].kernels.push_back(std::move(kernel));
  if (++shared.launches % kLaunchesBetweenFlushes != 0) return;
  lock.unlock();
  flush_activity(Flush::finished_work);
}

bool deliver_timed_kernels(ActivitySink& sink, Flush what) {
  Timers& shared = timers();
  const std::lock_guard lock(shared.mutex);
  bool any_left = false;
  for (auto& [context, own] : shared.contexts) {
    const ContextScope scope(context);
    const BesideCaptures beside_captures;
    for (auto& [id, stream] : own.streams) {
      for (; !stream.kernels.empty(); stream.kernels.pop_front()) {
        TimedKernel& kernel = stream.kernels.front();
        if (!read_times(kernel, stream.last_end)) {
          if (what == Flush::finished_work) break;
          kernel.work.start = 0;
        }
        stream.last_end = kernel.work.end;
        own.spare_events.insert(own.spare_events.end(), {kernel.start, kernel.end});
        sink.work_done(kernel.work, kernel.name);
      }
      any_left |= !stream.kernels.empty();
    }
  }
  if (what == Flush::everything) shared.contexts.clear();
  return any_left;
}

void end_timing_in(Context context) {
  Timers& shared = timers();
  std::unique_lock lock(shared.mutex);
  if (!shared.contexts.contains(context)) return;
  lock.unlock();
  // After a fault the wait fails, and the kernels get no times.
  try {
    synchronise(context);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
  flush_activity(Flush::finished_work);
  lock.lock();
  shared.contexts.erase(context);
}

}  // namespace gpuprof::cuda
