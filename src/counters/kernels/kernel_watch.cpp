#include "counters/kernels/kernel_watch.hpp"

#include <algorithm>
#include <utility>

#include "common/demangle.hpp"
#include "cuda/error.hpp"
#include "cuda/kernel_launch.hpp"

namespace gpuprof::counters {
namespace {

constexpr auto kLongestWait = std::chrono::milliseconds(700);

class ToolTime {
 public:
  explicit ToolTime(WatchSink& sink) : sink_(sink) { sink_.tool_time(true); }
  ToolTime(const ToolTime&) = delete;
  ToolTime& operator=(const ToolTime&) = delete;
  ~ToolTime() { sink_.tool_time(false); }

 private:
  WatchSink& sink_;
};

}  // namespace

template <class Step>
void KernelWatch::guarded(Gpu& gpu, Step step) {
  try {
    return step();
  } catch (const cuda::Error& error) {
    sink_.explain(std::string(has_measured_ ? "the last and all later kernels have" : "kernels have") +
                  " no counters: " +
                  (error.fault() == cuda::Fault::busy
                       ? "another process holds them (" + std::string(error.what()) + ")"
                       : error.with_remedy()));
  } catch (const std::exception& error) {
    sink_.explain(std::string("later kernels have no counters: ") + error.what());
  }
  gpu.inspector.reset();
  gpu.has_given_up = true;
  gpu.is_awake = false;
}

std::map<std::string, KernelWatch::Kernel, std::less<>>::value_type& KernelWatch::kernel_of(
    const cuda::ApiCall& call) {
  const bool is_graph = call.function.effect == cuda::Effect::launches_graph;
  const std::string_view name = is_graph                      ? ""
                                : call.kernel_name != nullptr ? call.kernel_name
                                                              : "unnamed kernel";
  if (const auto known = kernels_.find(name); known != kernels_.end()) return *known;
  return *kernels_
              .emplace(name,
                       Kernel{selection_.launches_of(is_graph ? "graph" : demangled(std::string(name)))})
              .first;
}

KernelWatch::Choice KernelWatch::choose(const cuda::ApiCall& call, uint32_t device) {
  Gpu& gpu = gpus_[device];
  if (gpu.has_given_up || has_finished_) return Choice::pass;
  if (sink_.is_recording()) {
    Kernel& kernel = kernel_of(call).second;
    ++kernel.launches;
    if (sink_.is_label_picked() || kernel.picked.includes(kernel.launches)) {
      has_picked_ = true;
      return Choice::measure;
    }
  }
  return gpu.is_awake && ++gpu.launches_passed > gpu.inspector->max_passed_launches() ? Choice::rest
                                                                                      : Choice::pass;
}

void KernelWatch::wake(uint32_t device) {
  Gpu& gpu = gpus_[device];
  gpu.launches_passed = 0;
  if (gpu.is_awake) return;
  const ToolTime ours(sink_);
  guarded(gpu, [&] {
    if (gpu.inspector == nullptr) {
      gpu.inspector = requested_.inspection == Inspection::counters
                          ? count_kernels(device, requested_, allow_replay_, sink_)
                          : count_lines(requested_.inspection, sink_);
    }
    gpu.has_given_up = gpu.inspector == nullptr;
    gpu.is_awake = !gpu.has_given_up;
    gpu.woke_at = std::chrono::steady_clock::now();
  });
}

void KernelWatch::begin(const cuda::ApiCall& call, uint32_t device) {
  Gpu& gpu = gpus_[device];
  if (!gpu.is_awake) return;
  const ToolTime ours(sink_);
  guarded(gpu, [&] {
    gpu.context = call.context;
    if (call.kernel_name != nullptr && !cuda::load_kernel(call))
      sink_.explain(
          "a kernel could not be loaded ahead, so its first launch may count work of the driver's too");
    if (!gpu.inspector->begin({call.context, call.correlation, kernel_of(call).first})) return;
    launching_ = &gpu;
    if (!std::exchange(has_measured_, true))
      sink_.note(
          "kernels were counted, which slows them and their launches: times are not those of an undisturbed "
          "run",
          0);
  });
}

void KernelWatch::end(const cuda::ApiCall& call) {
  Gpu& gpu = *launching_;
  {
    const ToolTime ours(sink_);
    guarded(gpu, [&] { gpu.inspector->end(call.succeeded); });
  }
  launching_ = nullptr;
}

bool KernelWatch::is_awake() const {
  return std::ranges::any_of(gpus_, [](const auto& entry) { return entry.second.is_awake.load(); });
}

// CUPTI refuses concurrent records for as long as PC sampling is enabled, even while it rests.
bool KernelWatch::needs_serial_records() const {
  return is_awake() || (requested_.inspection == Inspection::pc_sampling &&
                        std::ranges::any_of(gpus_, [](const auto& entry) {
                          return entry.second.inspector != nullptr && entry.second.context != nullptr;
                        }));
}

void KernelWatch::rest(uint32_t device) {
  Gpu& gpu = gpus_[device];
  if (gpu.is_awake.exchange(false)) guarded(gpu, [&] { gpu.inspector->rest(); });
}

bool KernelWatch::is_overdue(uint32_t device) const {
  const auto gpu = gpus_.find(device);
  return gpu != gpus_.end() && gpu->second.is_awake &&
         std::chrono::steady_clock::now() - gpu->second.woke_at > kLongestWait;
}

void KernelWatch::release(uint32_t device) {
  Gpu& gpu = gpus_[device];
  gpu.is_awake = false;
  gpu.context = nullptr;
  if (gpu.inspector != nullptr) guarded(gpu, [&] { gpu.inspector->release(); });
}

void KernelWatch::context_ending(cuda::Context context) {
  for (const auto& [device, gpu] : gpus_) {
    if (gpu.context == context) release(device);
  }
}

void KernelWatch::finish() {
  if (std::exchange(has_finished_, true)) return;
  for (const auto& [device, gpu] : gpus_) release(device);
  if (!has_picked_ && !kernels_.empty())
    sink_.explain("GPUPROF_KERNELS=" + selection_.text() + " picked no launch");
}

}  // namespace gpuprof::counters
