// How the tracer collects the last of the GPU's work as the process ends.

#include <cstdlib>
#include <utility>

#include "common/signals.hpp"
#include "cuda/error.hpp"
#include "runtime/sources/cuda/gpu_tracer.hpp"
#include "runtime/sources/cuda/start_up.hpp"

namespace gpuprof::runtime {
namespace {

// The CUDA runtime may crash in a thread that calls it while it shuts down, and the trace would then be cut
// short. Such a thread is held back, though not for ever, as an exit handler may be waiting for it.
constexpr auto kShutdownTime = std::chrono::seconds(2);

std::atomic<GpuTracer*> tracer_for_exit = nullptr;

}  // namespace

// Exit handlers run in reverse, so one that is registered now runs before those that CUDA and CUPTI have now.
void GpuTracer::go_first_at_exit() {
  tracer_for_exit = this;
  if (std::atexit([] { tracer_for_exit.load()->before_cuda_shuts_down(); }) != 0)
    spool_.add(spool::Loss{"the last GPU records may be missing: atexit failed"});
}

void GpuTracer::before_cuda_shuts_down() {
  if (!is_recording() || exiting_thread_.load() != std::thread::id()) return;
  others_wait_until_ = std::chrono::steady_clock::now() + kShutdownTime;
  exiting_thread_ = std::this_thread::get_id();
  {
    const std::lock_guard lock(poll_mutex_);
    polling_ = false;
  }
  collect_outstanding_work();
}

void GpuTracer::collect_outstanding_work() {
  const StartUpScope set_up(StartUp::set_up);
  try {
    std::unique_lock lock(contexts_mutex_);
    const std::set<cuda::Context> contexts = contexts_;
    lock.unlock();
    const bool has_ended = wait_with_timeout([this, contexts] {
      watch_.finish();
      for (const cuda::Context context : contexts) {
        try {
          cuda::synchronise(context);
        } catch (const cuda::Error&) {
          // A kernel faulted, or a capture is open. Work that did not end is counted by its missing times.
          continue;
        }
      }
    });
    if (!has_ended)
      spool_.add(spool::Loss{"the program ended while the GPU was still busy, and 10 s later it still was"});
    cuda::flush_activity(cuda::Flush::everything);
    declare_missing_work(cuda::Flush::everything);
  } catch (const std::exception& error) {
    lose("the last GPU records may be missing", error);
  }
}

void GpuTracer::finish() {
  const std::lock_guard lock(poll_mutex_);
  if (std::exchange(polling_, false) && (saw_context_ || !has_callbacks_)) collect_outstanding_work();
}

}  // namespace gpuprof::runtime
