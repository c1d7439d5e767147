// Measures for the runtime, whenever the program's own event sets leave the counters free.
#pragma once

#include "counters/kernels/kernel_watch.hpp"
#include "counters/reservations.hpp"
#include "counters/tracks/tracks.hpp"

namespace gpuprof::counters {

class Monitor {
 public:
  // `on_change` is called with the lock held when counts_kernels() may have changed.
  Monitor(Reservations& reservations, std::function<void()> on_change)
      : reservations_(reservations), on_change_(std::move(on_change)) {}

  // These three take the gate's lock. The first starts the tracks of a GPU that the program has turned to,
  // and the second is called a few times a second.
  void watch_gpu(uint32_t device);
  void deliver_measurements();
  void stop();

  // The rest needs it held. `sink` must never be destroyed.
  void start(const RequestedMetrics& requested, const KernelSelection& selection, bool allow_replay,
             WatchSink& sink);
  bool watches_kernels() const { return kernels_ != nullptr; }
  bool samples_instructions() const;
  bool needs_callbacks() const { return watches_kernels() || samples_instructions(); }
  bool counts_kernels() const { return watches_kernels() && kernels_->needs_serial_records(); }
  bool is_inside_launch() const { return watches_kernels() && kernels_->is_inside_launch(); }
  void begin_launch(const cuda::ApiCall& call, uint32_t device);
  void give_way_to_program(uint32_t device);
  void context_ending(cuda::Context context);

  // For every call that is left, without the lock.
  void end_call(const cuda::ApiCall& call);

 private:
  Reservations& reservations_;
  LaunchGate& gate_ = reservations_.gate;
  const std::function<void()> on_change_;
  RequestedMetrics requested_;
  WatchSink* sink_ = nullptr;
  std::unique_ptr<KernelWatch> kernels_;
  // Of the GPUs that are watched. They are null if no events are sampled.
  std::map<uint32_t, std::unique_ptr<CounterTracks>> tracks_;
  std::atomic<bool> has_stopped_ = false;
};

}  // namespace gpuprof::counters
