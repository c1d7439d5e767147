#pragma once

#include <atomic>
#include <chrono>
#include <map>

#include "common/kernel_selection.hpp"
#include "counters/kernels/inspector.hpp"
#include "cuda/callbacks.hpp"

namespace gpuprof::counters {

// Picks the launches that the runtime wants measured, and keeps an inspector for each GPU. A failure is
// explained, and ends the measuring on that GPU. Nothing may be launched during any call but choose().
class KernelWatch {
 public:
  KernelWatch(RequestedMetrics requested, KernelSelection selection, bool allow_replay, WatchSink& sink)
      : requested_(std::move(requested)),
        selection_(std::move(selection)),
        allow_replay_(allow_replay),
        sink_(sink) {}

  enum class Choice { pass, rest, measure };
  Choice choose(const cuda::ApiCall& call, uint32_t device);

  // Call wake() first, and then see to the serial records that needs_serial_records() asks for.
  void wake(uint32_t device);
  void begin(const cuda::ApiCall& call, uint32_t device);
  bool is_inside_launch() const { return launching_ != nullptr; }
  // Only for the thread that called begin(). It needs no lock.
  void end(const cuda::ApiCall& call);
  void miss(const std::string& why) { sink_.note("launches that were not counted, as " + why, 1); }

  bool is_awake() const;
  bool needs_serial_records() const;
  void rest(uint32_t device);
  // Whether results have waited so long that a kill would lose too much.
  bool is_overdue(uint32_t device) const;
  void release(uint32_t device);
  void context_ending(cuda::Context context);
  // For the end of the run.
  void finish();

 private:
  struct Gpu {
    std::unique_ptr<Inspector> inspector;
    cuda::Context context = nullptr;
    bool has_given_up = false;
    std::atomic<bool> is_awake = false;
    std::chrono::steady_clock::time_point woke_at;
    size_t launches_passed = 0;
  };

  struct Kernel {
    KernelSelection::Picked picked;
    uint64_t launches = 0;
  };

  template <class Step>
  void guarded(Gpu& gpu, Step step);
  std::map<std::string, Kernel, std::less<>>::value_type& kernel_of(const cuda::ApiCall& call);

  const RequestedMetrics requested_;
  const KernelSelection selection_;
  const bool allow_replay_;
  WatchSink& sink_;
  std::map<uint32_t, Gpu> gpus_;
  std::map<std::string, Kernel, std::less<>> kernels_;
  bool has_picked_ = false;
  bool has_measured_ = false;
  bool has_finished_ = false;
  std::atomic<Gpu*> launching_ = nullptr;
};

}  // namespace gpuprof::counters
