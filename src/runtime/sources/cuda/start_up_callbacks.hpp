#pragma once

#include <atomic>
#include <chrono>

#include "cuda/callbacks.hpp"

namespace gpuprof::runtime {

// Finds CUDA's start-up and its loading of modules among CUPTI's callbacks.
class StartUpCallbacks {
 public:
  // These two come before the call's own records.
  void call_entered(const cuda::ApiCall& call, bool is_outermost) {
    if (call.context == nullptr || call.function.may_load_code() || thread_.is_alert()) [[unlikely]]
      enter_rare_call(call, is_outermost);
  }
  void call_left(const cuda::ApiCall& call, bool is_outermost) {
    if (thread_.is_alert()) [[unlikely]]
      leave_rare_call(call, is_outermost);
  }

  // The tracer's own set-up lies between these two.
  void driver_initialised();
  void driver_is_ready() { driver_ready_at_ = std::chrono::steady_clock::now(); }
  void context_created(bool is_inside_call);
  static void module_loaded(bool is_inside_call);

 private:
  struct Thread {
    // From then on, the driver's call that it is in has been loading code, or may have been.
    uint64_t loading_since = 0;
    bool is_loading = false;
    // Its outermost call began without a context, when this many had been created.
    bool lacks_context = false;
    uint32_t contexts = 0;

    bool is_alert() const { return loading_since != 0 || lacks_context; }
  };

  [[gnu::cold, gnu::noinline]] void enter_rare_call(const cuda::ApiCall& call, bool is_outermost);
  [[gnu::cold, gnu::noinline]] void leave_rare_call(const cuda::ApiCall& call, bool is_outermost);
  void note_wait_for_context();

  [[gnu::tls_model("initial-exec")]] static constinit thread_local Thread thread_;
  std::atomic<uint64_t> start_of_driver_ = 0;
  std::atomic<std::chrono::steady_clock::time_point> driver_ready_at_;
  std::atomic<uint32_t> contexts_ = 0;
};

}  // namespace gpuprof::runtime
