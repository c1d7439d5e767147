#pragma once

#include <unistd.h>

#include <array>

#include "runtime/output/labels.hpp"
#include "runtime/sources/cuda/call_stacks.hpp"
#include "runtime/sources/cuda/gpu_recorder.hpp"
#include "runtime/sources/cuda/waits.hpp"
#include "runtime/sources/probes/contexts.hpp"

namespace gpuprof::runtime {

// Records the wrapped CUDA calls of a program that was built with --gpucc-probe, and has its kernels time
// themselves. It uses no CUPTI.
class ProbeTracer final : public GpuRecorder {
 public:
  ProbeTracer(channel::Sender& spool, Labels& labels, const std::string& selection);

  void start() override;
  bool has_driver() const override { return is_available_; }
  void finish() override { contexts_.end_all(); }
  void before_abrupt_exit() noexcept override { save_waited_work(); }
  void save_waited_work() noexcept override { contexts_.save_waited_work(); }
  void leave_to_parent() noexcept override { is_available_ = is_available_ && !saw_call_; }
  uint32_t id_of_stream(void* stream) override;
  void handle(WrappedCall& call) override;

 private:
  // The driver pushes this code out of the cache at every launch, so what is rare is kept apart.
  [[gnu::cold, gnu::noinline]] void name(const WrappedFunction& function);
  // Returns whether the call is recorded.
  bool enter(const WrappedFunction& function, uint32_t correlation);
  void serve(WrappedCall& call, uint32_t correlation, bool is_recorded);
  // False, with the call not made, if the stream is not.
  bool wait_for_known_stream(WrappedCall& call, uint32_t correlation);
  [[gnu::noinline]] void serve_rare(WrappedCall& call, uint32_t correlation);
  // Makes a call that may start CUDA or load code.
  int make_with_start_up(WrappedCall& call);
  void launch(WrappedCall& call, uint32_t correlation, bool is_recorded);
  const char* launch_timed(WrappedCall& call, uint32_t correlation, bool is_recorded);
  void adjust_twins(WrappedCall& call);
  void note_copy(const WrappedCall& call, uint32_t correlation);
  void note_wait(const cuda::ApiFunction& function, const void* handles, uint32_t correlation);

  channel::Sender& spool_;
  Labels& labels_;
  CallStacks call_stacks_;
  Waits waits_;
  // Every call of every thread changes it, so it has a cache line to itself.
  alignas(64) std::atomic<uint32_t> next_call_ = 1;
  alignas(64) ProbedKernels kernels_;
  TimedContexts contexts_;

  std::array<std::atomic<bool>, cuda::kApiFunctionIds> named_{};
  bool is_available_ = false;
  std::atomic<bool> saw_call_ = false;
};

}  // namespace gpuprof::runtime
