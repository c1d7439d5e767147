#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "channel/sender.hpp"
#include "cuda/activity.hpp"
#include "cuda/callbacks.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/sources/cuda/call_stacks.hpp"
#include "runtime/sources/cuda/gpu_recorder.hpp"
#include "runtime/sources/cuda/gpu_watch.hpp"
#include "runtime/sources/cuda/graph_kernels.hpp"
#include "runtime/sources/cuda/skipped_calls.hpp"
#include "runtime/sources/cuda/start_up_callbacks.hpp"
#include "runtime/sources/cuda/wait_flusher.hpp"
#include "runtime/sources/cuda/waits.hpp"

namespace gpuprof::runtime {

// Records the program's CUDA calls and what the GPUs do for them, through CUPTI.
class GpuTracer final : public GpuRecorder, cuda::Listener, cuda::ActivitySink {
 public:
  GpuTracer(channel::Sender& spool, Labels& labels, const Settings& settings)
      : spool_(spool), watch_(spool, labels, settings), call_stacks_(spool) {}

  void start() override;
  bool has_driver() const override { return available_; }
  void save() override;
  void finish() override;
  void before_abrupt_exit() noexcept override;
  void save_waited_work() noexcept override;
  void before_fork() override;
  void after_fork_in_parent() override { listen_after_fork(); }
  void leave_to_parent() noexcept override { is_for_this_process_ = false; }
  void go_on_in_child() override;
  uint32_t id_of_stream(void* stream) override {
    return cuda::id_of_stream(cuda::current_context(), stream, false);
  }

 private:
  bool wants(const cuda::ApiFunction& function) const override;
  void call_entered(const cuda::ApiCall& call) override;
  void call_left(const cuda::ApiCall& call) override;
  void driver_initialised() override;
  void context_created(cuda::Context context) override;
  void context_ending(cuda::Context context) override;
  void module_loaded(std::string_view cubin) override;

  void work_done(const events::GpuWork& work, const char* kernel_name) override;
  void records_dropped(uint64_t count) override;
  void context_described(const events::GpuContext& context) override;
  void memory_changed(const events::MemoryChange& change) override;
  void kernel_timing_changed(cuda::KernelTiming timing) override;

  template <class Step>
  void try_once(std::once_flag& tried, const char* loss, Step step);
  void share_cupti();
  bool is_recording() const { return runtime::is_recording() && is_for_this_process_; }
  bool listen_after_fork();
  void remark_at_end(const char* note);
  void start_activity();
  void poll_in_background();
  void start_without_callbacks();
  void follow_peer_copies();
  void follow_managed_memory();
  void note_driver_call(const cuda::ApiCall& call);
  void note_new_contexts();
  bool flush(cuda::Flush what, bool expects_work);
  void reclaim_records();
  void declare_missing_work(cuda::Flush after);
  void poll_measurements_in_background();
  void before_cuda_shuts_down();
  void collect_outstanding_work();
  void go_first_at_exit();
  void lose(const std::string& what, const std::exception& cause);

  channel::Sender& spool_;
  GpuWatch watch_;
  // False in a forked child that cannot use CUDA, or in which CUPTI would hang.
  bool is_for_this_process_ = true;
  CallStacks call_stacks_;
  StartUpCallbacks start_up_;
  Waits waits_{{cuda::id_of, cuda::remembered_id_of_stream}};
  SkippedCalls skipped_;
  GraphKernels graph_kernels_;
  std::array<std::atomic<bool>, cuda::kApiFunctionIds> named_{};
  WaitFlusher flusher_{spool_,
                       [this](cuda::Flush what, bool expects_work) { return flush(what, expects_work); }};

  struct KnownKernel {
    uint32_t id;
    bool launches_work;
  };
  std::map<std::string, KnownKernel, std::less<>> kernels_;
  // Since the last flush.
  bool is_serialised_ = false;
  std::atomic<bool> got_work_ = false;
  std::mutex launching_kernels_mutex_;
  std::set<std::string> launching_kernels_;
  // Runs of those, since they were last declared.
  std::atomic<uint64_t> launching_runs_ = 0;

  std::once_flag activity_started_;
  std::once_flag peer_copies_followed_;
  std::once_flag managed_memory_followed_;
  bool has_callbacks_ = true;
  std::atomic<bool> saw_driver_ = false;
  int forks_prepared_ = 0;
  bool fork_is_prepared_ = false;
  std::atomic<bool> available_ = false;
  std::atomic<bool> saw_call_ = false;
  std::atomic<bool> saw_context_ = false;
  std::atomic<bool> has_new_context_ = false;
  std::atomic<bool> has_managed_variables_ = false;
  // The last flush that expected work brought none.
  std::atomic<bool> is_starved_ = false;
  std::atomic<std::thread::id> exiting_thread_;
  std::atomic<std::chrono::steady_clock::time_point> others_wait_until_;

  std::mutex contexts_mutex_;
  std::set<cuda::Context> contexts_;
  std::set<uint32_t> described_devices_;

  std::mutex poll_mutex_;
  bool polling_ = true;
  bool polls_measurements_ = false;
};

}  // namespace gpuprof::runtime
