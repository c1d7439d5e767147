#include "runtime/sources/cuda/start_up_callbacks.hpp"

#include <utility>

#include "channel/clock.hpp"
#include "runtime/sources/cuda/start_up.hpp"

namespace gpuprof::runtime {
namespace {

// The CUDA runtime reports no call until it has started. One that comes this soon after has waited for that.
constexpr auto kRuntimeStartTime = std::chrono::milliseconds(5);

}  // namespace

constinit thread_local StartUpCallbacks::Thread StartUpCallbacks::thread_;

void StartUpCallbacks::enter_rare_call(const cuda::ApiCall& call, bool is_outermost) {
  note_wait_for_context();
  if (is_outermost && call.context == nullptr) {
    if (start_of_driver_ != 0 &&
        std::chrono::steady_clock::now() - driver_ready_at_.load() < kRuntimeStartTime)
      note_start_up(StartUp::cuda, start_of_driver_);
    thread_.lacks_context = true;
    thread_.contexts = contexts_;
  }
  if (!call.function.may_load_code()) return;
  thread_.loading_since = channel::ticks();
  thread_.is_loading = call.function.effect == cuda::Effect::loads_code;
}

void StartUpCallbacks::leave_rare_call(const cuda::ApiCall& call, bool is_outermost) {
  note_wait_for_context();
  if (is_outermost) thread_.lacks_context = false;
  const uint64_t since = std::exchange(thread_.loading_since, 0);
  // Any other call may have gone on to wait for the GPU.
  if (std::exchange(thread_.is_loading, false) &&
      (call.function.may_load_code() || call.function.effect == cuda::Effect::launches_kernel))
    note_start_up(StartUp::module_loading, since);
}

// Threads that share a context all wait while one of them creates it.
void StartUpCallbacks::note_wait_for_context() {
  if (const uint32_t contexts = contexts_;
      thread_.lacks_context && std::exchange(thread_.contexts, contexts) != contexts)
    note_start_up(StartUp::cuda);
}

void StartUpCallbacks::driver_initialised() {
  if (const uint64_t since = take_start_of_driver()) note_start_up(StartUp::cuda, start_of_driver_ = since);
}

void StartUpCallbacks::context_created(bool is_inside_call) {
  thread_.contexts = ++contexts_;
  if (is_inside_call) note_start_up(StartUp::cuda);
}

// The driver loads the kernel that was asked for next.
void StartUpCallbacks::module_loaded(bool is_inside_call) {
  if (!is_inside_call && thread_.loading_since == 0) return;
  note_start_up(StartUp::module_loading, std::exchange(thread_.loading_since, channel::ticks()));
  thread_.is_loading = true;
}

}  // namespace gpuprof::runtime
