#pragma once

#include <csignal>

#include "common/settings.hpp"
#include "runtime/core/modules.hpp"
#include "runtime/output/recorder.hpp"
#include "runtime/sources/annotations/annotations.hpp"
#include "runtime/sources/cuda/gpu_recorder.hpp"

namespace gpuprof::runtime {

// A process's recording, which a forked child carries on as its own. It must never be destroyed: other
// threads may be in a hook while the process exits. What is noexcept is safe in a signal handler.
class Session {
 public:
  Session(const Settings& settings, channel::FamilyBlock& family);

  void start();
  // Under `gpuprof run` it waits until the process turns to CUDA, as loading CUPTI takes long.
  void start_gpu();
  void save_now();
  // Ends the recording while the program goes on.
  void discard();
  // The same, but it keeps what was recorded and declares the rest as `lost`, which must be a literal.
  void withdraw(const char* lost) noexcept;

  // Tells the spooler how to take it if the process is gone.
  void announce(channel::Ending ending, int status) noexcept;
  // The process has nothing left to do but end. The first of its family waits here for the merge.
  enum class Exit { normal, abrupt };
  void finish(int status, Exit exit) noexcept;

  // The process is no bystander, as it uses CUDA, MPI or the like.
  void take_part();

  void before_fork();
  void after_fork_in_parent();
  void after_fork_in_child();
  // Does nothing if the process is already the session's.
  void adopt_forked_child() noexcept;

  pid_t pid() const { return pid_; }
  const Settings& settings() const { return settings_; }
  bool is_sampled() const;
  channel::Sender& spool() { return spool_; }
  bool clock_is_tsc() const { return clock_is_tsc_; }
  Annotations& annotations() { return annotations_; }
  // Null until start_gpu() has run.
  GpuRecorder* gpu() { return gpu_; }
  Pauses& pauses() { return pauses_; }
  ModuleWatcher& modules() { return modules_; }
  void tell_sources(auto method, const auto&... arguments) {
    for (const std::unique_ptr<Source>& source : sources_) (*source.*method)(arguments...);
    if (Source* const gpu = gpu_) (*gpu.*method)(arguments...);
  }
  // By the first source that has one, of those that come after `after`.
  void* replacement_for(const Import& import, const Source* after = nullptr) noexcept;
  void note_kernel_stub(const void* function);

 private:
  void wait_for_merge(const sigset_t& program_mask) noexcept;

  std::atomic<pid_t> pid_;
  const bool clock_is_tsc_;
  const Settings settings_;
  const bool is_preloaded_;
  channel::Sender spool_;
  CpuCounters cpu_counters_;
  Recorder recorder_;
  Pauses pauses_;
  Annotations annotations_;
  ModuleWatcher modules_;
  std::vector<std::unique_ptr<Source>> sources_;
  std::atomic<bool> has_started_gpu_ = false;
  std::atomic<GpuRecorder*> gpu_ = nullptr;
};

// Null if the process is not recorded.
Session* current_session() noexcept;
// Null in the child of a vfork too, which has its parent's memory.
Session* session_of_this_process() noexcept;

}  // namespace gpuprof::runtime
