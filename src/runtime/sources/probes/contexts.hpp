#pragma once

#include <map>
#include <mutex>

#include "channel/clock.hpp"
#include "runtime/sources/probes/timed_context.hpp"

namespace gpuprof::runtime {

// The contexts whose kernels time themselves, and the thread that collects from them. It must never be
// destroyed.
class TimedContexts {
 public:
  TimedContexts(channel::Sender& spool, ProbedKernels& kernels, std::atomic<uint32_t>& next_call)
      : spool_(spool), kernels_(kernels), next_call_(next_call) {}

  // These give the current context, or null if it cannot be timed. The second sets it up if it is new.
  TimedContext* current();
  [[gnu::noinline]] TimedContext* current_or_new(const gpuprof_cuda_function& caller);

  struct Destination {
    // Null if it cannot be timed.
    TimedContext* context = nullptr;
    // Empty for a launch that is captured, or that is going to fail.
    std::optional<uint32_t> stream{};
  };
  // Of this thread's launch in `stream`.
  Destination destination(void* stream, const gpuprof_cuda_function& caller);

  // Runs a call of the CUDA runtime, and records it as start-up if it starts the driver or a context.
  template <class Call>
  int with_start_up(Call call) {
    const uint64_t since = channel::ticks();
    const std::optional<uint32_t> context = cuda::id_of_current_context();
    const int status = call();
    note_any_start_up(context, since);
    return status;
  }

  std::vector<TimedContext*> all();
  bool were_any() const { return were_any_; }

  // Each waits up to 10 s for the GPUs, takes the last stamps, and times nothing more there.
  void end(const std::vector<TimedContext*>& contexts);
  void end_all();
  // Takes the stamps of the launches that were waited for. Async-signal-safe.
  void save_waited_work() noexcept;
  // As a call that has waited is left.
  void after_wait() {
    requests().hold_if_doomed();
    if (is_worker_.load(std::memory_order_relaxed)) save_waited_work();
  }

 private:
  channel::FlushRequests& requests() const { return spool_.block().gpu_flushes; }
  [[gnu::noinline]] TimedContext* with_id(uint32_t id);
  [[gnu::noinline]] Destination look_up_destination(void* stream, const gpuprof_cuda_function& caller);
  void note_any_start_up(std::optional<uint32_t> earlier_context, uint64_t since);
  std::unique_ptr<TimedContext> set_up(uint32_t id);
  void start_collecting();
  void look(bool must_collect);
  void drain(TimedContext& context);
  void collect(TimedContext& context, bool is_last);
  void give_up(TimedContext& context, const std::string& why);

  channel::Sender& spool_;
  ProbedKernels& kernels_;
  std::atomic<uint32_t>& next_call_;
  const spool::ClockSample epoch_ = channel::sample_clock();

  std::mutex mutex_;
  // By id. Null for one that cannot be timed, or no longer is.
  std::map<uint32_t, TimedContext*> contexts_;
  // When each was first seen after a call.
  std::map<uint32_t, uint64_t> ticks_of_contexts_;
  // None is freed, as another thread may be launching in it.
  std::vector<std::unique_ptr<TimedContext>> owned_;
  // Most programs have one, which is found without the lock.
  std::atomic<TimedContext*> newest_ = nullptr;
  bool has_ended_ = false;
  std::atomic<bool> were_any_ = false;

  std::atomic<bool> is_worker_ = false;
  std::mutex setting_up_mutex_;
  std::timed_mutex collecting_mutex_;
};

}  // namespace gpuprof::runtime
