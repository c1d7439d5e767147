#include "tuner/stops.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>

#include "common/file.hpp"
#include "common/message.hpp"
#include "cuda/module_loads.hpp"
#include "tuner/kernel_search.hpp"
#include "tuner/kernel_texts.hpp"
#include "tuner/process.hpp"

namespace gpuprof::tuner {
namespace {

using cuda::Effect;

// The outermost call that this thread is in.
thread_local const cuda::ApiFunction* held_call = nullptr;

void add_ranges(std::vector<cuda::GpuRange>& ranges, void* module,
                const std::vector<std::string>& variables) {
  for (const std::string& name : variables) {
    const auto range = cuda::variable_in(module, name);
    if (range && std::ranges::count(ranges, range->address, &cuda::GpuRange::address) == 0)
      ranges.push_back(*range);
  }
}

class Stops final : cuda::Listener {
 public:
  void start() {
    for (const tune::SurveyedKernel& kernel : task()->kernels) {
      if (kernel.process == name_of_process()) searches_.try_emplace({kernel.symbol, kernel.block}, kernel);
    }
    if (!searches_.empty()) cuda::start_listening(cuda::Role::tracer, *this);
  }

 private:
  bool wants(const cuda::ApiFunction& function) const override {
    return cuda::Allocations::concern(function) ||
           (function.is_driver && (function.issues_work() || function.effect == Effect::begins_capture ||
                                   function.effect == Effect::ends_capture));
  }

  // What another thread did to the GPU's memory meanwhile would be undone.
  void call_entered(const cuda::ApiCall& call) override {
    if (held_call != nullptr) return;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !is_stopped_; });
    if (KernelSearch* const search = search_for(call)) {
      is_stopped_ = true;
      const bool is_alone = changed_.wait_for(lock, patience(), [this] { return calls_ == 0; });
      lock.unlock();
      stop_at(call, *search, is_alone);
      lock.lock();
      is_stopped_ = false;
      changed_.notify_all();
    }
    held_call = &call.function;
    ++calls_;
    if (call.function.effect == Effect::begins_capture) ++captures_;
  }

  void call_left(const cuda::ApiCall& call) override {
    if (cuda::Allocations::concern(call.function)) allocations_.note(call);
    if (held_call != &call.function) return;
    held_call = nullptr;
    const std::lock_guard lock(mutex_);
    const Effect effect = call.function.effect;
    if (captures_ > 0 &&
        (effect == Effect::ends_capture || (effect == Effect::begins_capture && !call.succeeded)))
      --captures_;
    --calls_;
    changed_.notify_all();
  }

  void context_ending(cuda::Context context) override { allocations_.context_ending(context); }

  void module_loaded(std::string_view cubin) override {
    if (texts_.note_module(cubin)) allocations_.note_foreign_memory();
  }

  static std::chrono::milliseconds patience() {
    return std::chrono::milliseconds(static_cast<int64_t>(1000 * (5 + task()->run_seconds)));
  }

  // Waiting for the GPU would spoil a capture, so a later launch then takes the place of the chosen one.
  KernelSearch* search_for(const cuda::ApiCall& call) {
    if (call.kernel_name == nullptr) return nullptr;
    const cuda::KernelLaunch launch = cuda::launch_of(call);
    const auto found = searches_.find({call.kernel_name, shape_of(launch.block)});
    if (found == searches_.end() || !launch.is_plain || launch.arguments == nullptr ||
        !cuda::runs_work(launch.stream))
      return nullptr;
    return found->second.wants_next_launch() && captures_ == 0 ? &found->second : nullptr;
  }

  void stop_at(const cuda::ApiCall& call, KernelSearch& search, bool is_alone) noexcept {
    try {
      const cuda::ContextScope scope(call.context);
      // Processes take turns, as they may share a GPU.
      const File turn(std::filesystem::path(task()->folder) / "turn", O_WRONLY | O_CREAT);
      if (!turn.lock_within(std::chrono::hours(1)) || !is_alone ||
          !cuda::becomes_idle(call.context, patience()))
        return search.give_up("other work kept running beside it");
      const cuda::KernelLaunch launch = cuda::launch_of(call);
      void* const module = cuda::module_of(cuda::function_of(launch.kernel));
      cuda::Allocations::Reachable memory = allocations_.reachable();
      add_ranges(memory.on_gpu, module, texts_.global_variables_beside(call.kernel_name));
      search.visit(launch, memory);
    } catch (const std::exception& error) {
      tell_user(std::string("tuning failed in the middle of a launch: ") + error.what());
      _exit(1);
    }
  }

  cuda::Allocations allocations_;
  KernelTexts texts_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::pair<std::string, tune::Shape>, KernelSearch> searches_;
  size_t calls_ = 0;
  size_t captures_ = 0;
  bool is_stopped_ = false;
};

}  // namespace

// Never destroyed: CUDA's callbacks may come until the process is gone.
void start_stopping_at_launches() { (new Stops)->start(); }

}  // namespace gpuprof::tuner
