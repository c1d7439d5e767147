#include "tuner/dispatch.hpp"

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <utility>

#include "common/demangle.hpp"
#include "common/message.hpp"
#include "cuda/driver_calls.hpp"
#include "cuda/module_loads.hpp"
#include "tuner/built_variant.hpp"
#include "tuner/process.hpp"

namespace gpuprof::tuner {
namespace {

using Concern = cuda::DriverCall::Concern;

struct Winner {
  tune::TunedKernel tuned;
  std::string ptx;
  std::atomic<uint64_t> used = 0;
  std::atomic<uint64_t> passed_over = 0;
  bool has_told = false;
};

// A winner in one context.
struct Loaded {
  Winner& winner;
  void* function;
  cuda::Twin twin{};
  std::unique_ptr<BuiltVariant> built{};
  std::atomic<uint64_t> attribute_changes = 0;
};

class Dispatcher {
 public:
  // Never destroyed: the driver may be called until the process is gone.
  static Dispatcher& instance() {
    static auto* dispatcher = new Dispatcher;
    return *dispatcher;
  }

  void add(const tune::TunedKernel& tuned, std::string ptx) {
    const std::lock_guard lock(mutex_);
    if (winners_.empty()) cuda::intercept_driver_calls(handle);
    Winner& winner = winners_[tuned.symbol];
    winner.tuned = tuned;
    winner.ptx = std::move(ptx);
  }

  tune::Use use() {
    const std::lock_guard lock(mutex_);
    tune::Use use{set_up_seconds_};
    for (const auto& [symbol, winner] : winners_) use.launches[symbol] = {winner.used, winner.passed_over};
    return use;
  }

 private:
  static void handle(cuda::DriverCall& call) noexcept {
    try {
      instance().serve(call);
    } catch (const std::exception& error) {
      tell_user(std::string("a tuned kernel runs as it was written: ") + error.what());
    }
  }

  void serve(cuda::DriverCall& call) {
    if (call.concern() == Concern::launches || call.concern() == Concern::launches_with_configuration) {
      if (call.kernel() != nullptr) launch(call);
    } else if (call.concern() == Concern::sets_attribute) {
      call.make();
      ++attribute_changes_;
    } else if (call.concern() == Concern::unloads_code) {
      const std::lock_guard lock(mutex_);
      known_.clear();
    }
  }

  // The program may change the arguments of a kernel that it has captured, so that runs as it was written.
  void launch(cuda::DriverCall& call) {
    const cuda::LaunchConfiguration given = call.configuration();
    Loaded* const loaded = find(call.kernel(), given.stream);
    if (loaded == nullptr) return;
    const tune::TunedKernel& tuned = loaded->winner.tuned;
    void* const* const arguments = call.plain_arguments();
    const auto shape = arguments != nullptr && cuda::id_of_live_stream(given.stream)
                           ? tune::launch_for(tuned, shape_of(given.grid), shape_of(given.block), arguments,
                                              cuda::allocation_of)
                           : std::nullopt;
    if (const uint64_t now = attribute_changes_; loaded->attribute_changes.exchange(now) != now)
      ready_twin(loaded->twin.function, loaded->function, tuned);
    if (shape && loaded->built != nullptr) loaded->built->update_constants(given.stream);
    const bool is_used =
        shape && call.make_reshaped(loaded->twin, extent_of(shape->grid), extent_of(tuned.variant.block),
                                    last_argument_for(*shape));
    ++(is_used ? loaded->winner.used : loaded->winner.passed_over);
  }

  Loaded* find(void* handle, void* stream) {
    const std::optional<uint32_t> context = cuda::id_of_current_context();
    const std::lock_guard lock(mutex_);
    if (!context) return nullptr;
    if (const auto known = known_.find({*context, handle}); known != known_.end()) return known->second;
    if (!cuda::id_of_live_stream(stream)) return nullptr;
    Loaded*& entry = known_[{*context, handle}];
    void* const function = cuda::function_of(handle);
    const auto winner = winners_.find(cuda::name_of_function(function));
    return entry = winner != winners_.end() ? load(winner->second, function) : nullptr;
  }

  Loaded* load(Winner& winner, void* function) {
    const tune::TunedKernel& tuned = winner.tuned;
    if (const std::string gpu = cuda::describe_device(cuda::device_of_current_context()).name;
        gpu != tuned.gpu) {
      if (!std::exchange(winner.has_told, true))
        tell_user(demangled(tuned.symbol) + " was tuned on " + tuned.gpu + ", and runs on " + gpu +
                  " as it was written");
      return nullptr;
    }
    Loaded& loaded = *loaded_.emplace_back(new Loaded{winner, function});
    if (winner.ptx.empty()) {
      // Another file may have a kernel of this name, or the code that runs may be for another architecture.
      void* const twin = cuda::function_in(cuda::module_of(function), tuned.twin_name());
      if (twin == nullptr) return nullptr;
      loaded.twin = ready_twin(twin, function, tuned);
      return &loaded;
    }
    // Work that is under way would hide the time of compiling, which is then taken off the run's.
    cuda::becomes_idle(cuda::current_context(), std::chrono::minutes(1));
    const auto start = std::chrono::steady_clock::now();
    const ptx::Module module(winner.ptx);
    loaded.built =
        std::make_unique<BuiltVariant>(tune::KernelCode(module, winner.ptx, tuned.symbol), tuned, function);
    loaded.twin = loaded.built->twin();
    set_up_seconds_ += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return &loaded;
  }

  std::mutex mutex_;
  std::map<std::string, Winner> winners_;
  std::vector<std::unique_ptr<Loaded>> loaded_;
  // By the context's id and the kernel's handle. Null for a kernel without a winner.
  std::map<std::pair<uint32_t, void*>, Loaded*> known_;
  std::atomic<uint64_t> attribute_changes_ = 0;
  double set_up_seconds_ = 0;
};

}  // namespace

void use_winner(const tune::TunedKernel& winner, std::string ptx) {
  Dispatcher::instance().add(winner, std::move(ptx));
}

tune::Use use_so_far() { return Dispatcher::instance().use(); }

}  // namespace gpuprof::tuner
