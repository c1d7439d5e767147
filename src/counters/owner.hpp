#pragma once

#include <sys/types.h>

#include <chrono>
#include <deque>

#include "counters/kernels/kernel_watch.hpp"
#include "counters/launch_gate.hpp"
#include "counters/papi/activity_counters.hpp"
#include "counters/papi/range_counters.hpp"
#include "counters/papi/sampled_counters.hpp"
#include "counters/tracks/tracks.hpp"

namespace gpuprof::counters {

// The one owner of this process's GPU counters. Any thread may call it. Failures are cuda::Error.
class Owner final : cuda::Listener {
 public:
  static Owner& instance();

  // Starts to watch the program, so that a capture begun before start() is known.
  void prepare();
  void start(Meter& meter);
  Reading read(Meter& meter);
  void reset(Meter& meter);
  void stop(Meter& meter);
  // Gives back all that no running meter needs.
  void shut_down();

  // For the runtime. The program's own sets come first. `sink` must never be destroyed.
  void watch(const Wishes& wishes, const KernelSelection& selection, bool allow_replay, WatchSink& sink);
  // Starts the tracks of a GPU that the program has turned to.
  void watch_gpu(uint32_t device);
  // Call it a few times a second.
  void deliver_measurements();
  void stop_watching();

 private:
  using Lock = LaunchGate::Lock;

  struct Gpu {
    uint32_t ordinal = 0;
    RangeCounters ranges;
    SampledCounters sampled;
    bool holds_primary_context = false;
    std::chrono::steady_clock::time_point last_stop;
    bool is_watched = false;
    std::unique_ptr<CounterTracks> tracks;
  };

  Owner();

  bool wants(const cuda::ApiFunction& function) const override;
  void call_entered(const cuda::ApiCall& call) override;
  void call_left(const cuda::ApiCall& call) override;
  void context_ending(cuda::Context context) override;

  Lock lock_for_hardware();
  void listen();
  void choose_context(Meter& meter, Gpu& gpu);
  void offer_context(cuda::Context context, uint32_t device);
  void start_counting(Meter& meter, Gpu& gpu);
  void stop_counting(Meter& meter, Gpu& gpu);
  void finish_activity(const Meter& meter);
  void update_serialisation();

  void watch_launch(const cuda::ApiCall& call, Gpu& gpu);
  void give_way_to_program(Gpu& gpu);
  bool program_holds(const Gpu& gpu) const { return housekeeper_is_busy_ || holds_anything(gpu); }

  void keep_house();
  bool holds_anything(const Gpu& gpu) const;
  bool is_idle(const Gpu& gpu) const;
  void release(Gpu& gpu, Lock& lock);
  void before_exit();

  const pid_t pid_;
  LaunchGate gate_;
  ActivityCounters activity_;
  std::deque<Gpu> gpus_;
  std::vector<Meter*> meters_;
  // Those that have had work, and their GPUs.
  std::map<cuda::Context, uint32_t> contexts_;
  bool listening_ = false;
  bool warned_of_other_tool_ = false;
  bool has_housekeeper_ = false;
  // The housekeeper is calling CUPTI without the lock.
  bool housekeeper_is_busy_ = false;
  bool exiting_ = false;

  Wishes wishes_;
  WatchSink* sink_ = nullptr;
  std::unique_ptr<KernelWatch> watch_;
  std::atomic<bool> has_stopped_watching_ = false;
};

}  // namespace gpuprof::counters
