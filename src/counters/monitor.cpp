#include "counters/monitor.hpp"

#include <algorithm>

#include "common/text.hpp"

namespace gpuprof::counters {
namespace {

// The launch that is being measured, on the thread that makes it.
thread_local const cuda::ApiFunction* watched_call = nullptr;

}  // namespace

void Monitor::start(const RequestedMetrics& requested, const KernelSelection& selection, bool allow_replay,
                    WatchSink& sink) {
  requested_ = requested;
  sink_ = &sink;
  if (requested.inspection != Inspection::none)
    kernels_ = std::make_unique<KernelWatch>(requested, selection, allow_replay, sink);
}

// The instructions that time a kernel use no tensor core.
bool Monitor::samples_instructions() const {
  return std::ranges::any_of(requested_.sampled_events, [](const RequestedEvent& requested) {
    return contains(requested.event, "inst") && !contains(requested.event, "tensor");
  });
}

void Monitor::watch_gpu(uint32_t device) {
  const LaunchGate::Lock lock = gate_.lock();
  if (has_stopped_ || !tracks_.try_emplace(device).second) return;
  if (!requested_.sensors.empty()) start_sensor_tracks(device, requested_.sensors, *sink_, has_stopped_);
  if (requested_.sampled_events.empty()) return;
  tracks_[device] = std::make_unique<CounterTracks>(device, requested_, *sink_);
  if (!reservations_.is_taken(device)) tracks_[device]->resume();
}

void Monitor::begin_launch(const cuda::ApiCall& call, uint32_t device) {
  if (watches_kernels() && call.kernel_name != nullptr &&
      events::TwinName::parse(call.kernel_name).value_or(events::TwinName()).level)
    return kernels_->miss("the program's own event sets counted them by probes");
  const KernelWatch::Choice choice =
      watches_kernels() ? kernels_->choose(call, device) : KernelWatch::Choice::pass;
  if (choice == KernelWatch::Choice::pass) return;
  // Each of the steps below may wait for the GPU, which would spoil a capture.
  if (gate_.is_capturing() || reservations_.is_taken(device)) {
    if (choice == KernelWatch::Choice::measure)
      kernels_->miss(gate_.is_capturing() ? "a stream was being captured"
                                          : "the program's own event sets had the counters");
    return;
  }
  gate_.wait_for_calls();
  if (choice == KernelWatch::Choice::rest) {
    kernels_->rest(device);
  } else {
    kernels_->wake(device);
    on_change_();
    kernels_->begin(call, device);
  }
  on_change_();
  if (is_inside_launch()) watched_call = &call.function;
}

void Monitor::end_call(const cuda::ApiCall& call) {
  if (watched_call != &call.function) return;
  watched_call = nullptr;
  kernels_->end(call);
}

void Monitor::give_way_to_program(uint32_t device) {
  if (watches_kernels()) kernels_->release(device);
  if (tracks_.contains(device) && tracks_[device] != nullptr) tracks_[device]->suspend();
}

void Monitor::context_ending(cuda::Context context) {
  if (!watches_kernels()) return;
  gate_.wait_for_calls();
  kernels_->context_ending(context);
  on_change_();
}

void Monitor::deliver_measurements() {
  for (uint32_t device = 0; device < reservations_.gpus.size(); ++device) {
    LaunchGate::Lock lock = gate_.lock();
    if (has_stopped_) return;
    // A launch that is being measured may take any time, and the caller has other work.
    if (watches_kernels() && kernels_->is_overdue(device) && !gate_.is_capturing() && !gate_.has_calls()) {
      kernels_->rest(device);
      on_change_();
    }
    CounterTracks* const tracks = tracks_.contains(device) ? tracks_[device].get() : nullptr;
    if (tracks == nullptr || reservations_.is_taken(device)) continue;
    tracks->resume();
    lock.unlock();
    tracks->drain();
  }
}

void Monitor::stop() {
  const LaunchGate::Lock lock = gate_.lock();
  has_stopped_ = true;
  gate_.wait_for_calls();
  if (watches_kernels()) kernels_->finish();
  for (uint32_t device = 0; device < reservations_.gpus.size(); ++device) give_way_to_program(device);
}

}  // namespace gpuprof::counters
