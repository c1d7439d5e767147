// The two ways to record a program's GPU work, and what they share.
#pragma once

#include <functional>
#include <memory>

#include "common/settings.hpp"
#include "runtime/output/labels.hpp"

namespace gpuprof::runtime {

class WrappedCall;

// It must never be destroyed.
class GpuRecorder {
 public:
  virtual ~GpuRecorder() = default;

  // Does not initialise CUDA. If the GPU cannot be traced, the spool gets the reason.
  virtual void start() = 0;
  // Moves what is known by now to the spool.
  virtual void poll() = 0;
  // Waits for the GPUs and takes all their records, for a recording that ends before the program does.
  virtual void collect_now() = 0;
  // Moves the work that has ended to the spool, without waiting for the rest. It is for _exit, and is
  // async-signal-safe.
  virtual void before_abrupt_exit() noexcept = 0;
  // The same for a process that may live on, and so only for the work that it has waited for.
  virtual void save_waited_work() noexcept = 0;

  // CUDA does not survive a fork, so a child's GPU work is recorded only if it is the first to use CUDA.
  virtual void before_fork() {}
  virtual void after_fork_in_parent() {}
  // The child gets the first of these two even if the fork ran no handlers.
  virtual void leave_to_parent() noexcept = 0;
  virtual void go_on_in_child() {}

  // The number that this stream's work carries.
  virtual uint32_t id_of_stream(void* stream) = 0;
  // For a program that was built with --gpucc-probe. It may leave the call unmade.
  virtual void handle(WrappedCall& /*call*/) {}
};

std::unique_ptr<GpuRecorder> make_gpu_recorder(channel::Sender& spool, Labels& labels,
                                               const Settings& settings);

void describe_gpu(channel::Sender& spool, uint32_t device);

// A worker's parent runs the same executable, and may end it the moment it has answered.
bool is_worker();

// Runs `wait` on another thread. A kernel that never ends must not hang the program, so after 10 s this is
// false.
bool wait_with_patience(std::function<void()> wait);

}  // namespace gpuprof::runtime
