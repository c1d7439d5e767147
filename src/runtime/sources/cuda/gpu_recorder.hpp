// The two ways to record a program's GPU work, and what they share.
#pragma once

#include <functional>
#include <memory>

#include "runtime/core/source.hpp"
#include "runtime/output/labels.hpp"
#include "runtime/sources/cuda/start_up.hpp"

namespace gpuprof::runtime {

class WrappedCall;

// Starting it does not initialise CUDA. CUDA does not survive a fork, so a child's GPU work is recorded only
// if it is the first to use CUDA.
class GpuRecorder : public Source {
 public:
  void* replacement_for(const Import& import) noexcept override { return replacement_for_driver(import); }

  // Once it has started.
  virtual bool has_driver() const = 0;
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
bool wait_with_timeout(std::function<void()> wait);

}  // namespace gpuprof::runtime
