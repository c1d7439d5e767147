// Starts, reads and stops the program's event sets, and follows the program from context to context.
#pragma once

#include "counters/monitor.hpp"
#include "counters/papi/activity_counters.hpp"
#include "counters/stall_watch.hpp"
#include "counters/timing_choice.hpp"
#include "cuda/module_loads.hpp"

namespace gpuprof::counters {

// The one way to this process's GPU counters. Any thread may call it. Failures are cuda::Error.
class Manager final : cuda::Listener {
 public:
  static Manager& instance();

  // Starts to watch the program, so that a capture begun before start() is known.
  void prepare();
  void start(Meter& meter);
  Reading read(Meter& meter);
  void reset(Meter& meter);
  void stop(Meter& meter);
  // Gives back all that no running meter needs.
  void shut_down();

  void start_monitor(const RequestedMetrics& requested, const KernelSelection& selection, bool allow_replay,
                     WatchSink& sink);
  Monitor& monitor() { return monitor_; }

 private:
  using Lock = LaunchGate::Lock;

  Manager() = default;

  bool wants(const cuda::ApiFunction& function) const override;
  void call_entered(const cuda::ApiCall& call) override;
  void call_left(const cuda::ApiCall& call) override;
  void context_ending(cuda::Context context) override;
  void module_loaded(std::string_view cubin) override;

  void listen();
  void choose_context(Meter& meter, Reservation& gpu);
  void offer_context(cuda::Context context, uint32_t device);
  void start_counting(Meter& meter, Reservation& gpu);
  void stop_counting(Meter& meter, Reservation& gpu);
  void finish_activity(const Meter& meter);
  void update_timing();
  uint32_t device_of(cuda::Context context);
  bool pause_for_load(const cuda::ApiCall& call, Lock& lock);
  void count_in(cuda::Context context, bool is_kernel, Lock& lock);
  void before_work(const cuda::ApiCall& call, Lock& lock);

  Reservations reservations_;
  LaunchGate& gate_ = reservations_.gate;
  std::deque<Reservation>& gpus_ = reservations_.gpus;
  Monitor monitor_{reservations_, [this] { update_timing(); }};
  TimingChoice timing_{gate_};
  StallWatch stalls_{[this] { return timing_.may_hold_kernels_back(); }};
  cuda::ModuleLoads loads_;
  ActivityCounters activity_;
  std::vector<Meter*> meters_;
  // Those that have had work, and their GPUs.
  std::map<cuda::Context, uint32_t> contexts_;
  bool listening_ = false;
  bool warned_of_other_tool_ = false;
};

}  // namespace gpuprof::counters
