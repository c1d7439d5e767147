#include "counters/manager.hpp"

#include <algorithm>
#include <utility>

#include "common/message.hpp"
#include "cuda/error.hpp"
#include "cuda/event_timer.hpp"
#include "cuda/kernel_launch.hpp"

namespace gpuprof::counters {
namespace {

using cuda::Effect;

constexpr auto kLongestWaitForLoad = std::chrono::seconds(3);

// The call of this thread's that the stall watch knows of.
thread_local const cuda::ApiFunction* waiting_call = nullptr;

bool only_waits(const cuda::ApiFunction& function) {
  return function.finds_work_done && !function.polls && !function.issues_work();
}

}  // namespace

// Never destroyed: CUDA's callbacks may come until the process is gone.
Manager& Manager::instance() {
  static auto* manager = new Manager;
  return *manager;
}

void Manager::prepare() {
  const Lock lock = gate_.lock();
  listen();
}

void Manager::listen() {
  if (listening_) return;
  try {
    cuda::start_listening(cuda::Role::counters, *this);
    listening_ = true;
  } catch (const cuda::Error& error) {
    if (error.fault() != cuda::Fault::busy) throw;
    if (!std::exchange(warned_of_other_tool_, true)) {
      tell_user(
          "warning: another tool holds CUPTI's callbacks, so starts are slow, and work that other threads "
          "launch during a read is not counted");
    }
  }
}

void Manager::start(Meter& meter) {
  Lock lock = reservations_.lock_for_hardware();
  listen();
  Reservation& gpu = gpus_.at(meter.device);
  meter.sum.clear();
  meter.failure = nullptr;
  meters_.push_back(&meter);
  try {
    start_counting(meter, gpu);
  } catch (...) {
    stop_counting(meter, gpu);
    reservations_.release_when_idle();
    throw;
  }
  reservations_.release_when_idle();
}

void Manager::start_counting(Meter& meter, Reservation& gpu) {
  if (meter.is_sampled ? gpu.ranges.is_running() : meter.counts_ranges() && gpu.sampled.is_running()) {
    throw cuda::Error(cuda::Fault::busy, "a GPU cannot count exactly and by sampling at once");
  }
  if (meter.catalogue != nullptr) monitor_.give_way_to_program(meter.device);
  if (meter.follows_context()) choose_context(meter, gpu);
  update_timing();
  if (meter.counts_activity) {
    finish_activity(meter);
    activity_.follow(meter);
  }
  if (meter.is_sampled) {
    gpu.ranges.take_profiler().reset();
    gpu.sampled.add(meter);
  } else if (meter.counts_ranges()) {
    gpu.sampled.release_if_idle();
    gpu.ranges.add(meter);
  }
}

Reading Manager::read(Meter& meter) {
  Reservation& gpu = gpus_.at(meter.device);
  Reading reading;
  if (meter.follows_context()) {
    const StallWatch::Wait wait(stalls_);
    const Lock lock = reservations_.lock_for_hardware();
    if (meter.counts_ranges()) {
      gpu.ranges.collect(meter);
      if (meter.failure) std::rethrow_exception(meter.failure);
      reading.metrics = meter.sum.evaluate(meter.catalogue->metrics(), meter.configuration.metrics);
    }
    if (meter.counts_activity) {
      finish_activity(meter);
      reading.activity = activity_.read(meter);
    }
  }
  if (meter.is_sampled) reading.metrics = gpu.sampled.read(meter);
  return reading;
}

void Manager::reset(Meter& meter) {
  Reservation& gpu = gpus_.at(meter.device);
  if (meter.follows_context()) {
    const Lock lock = reservations_.lock_for_hardware();
    if (meter.counts_activity) {
      finish_activity(meter);
      activity_.reset(meter);
    }
    if (meter.counts_ranges()) {
      meter.failure = nullptr;
      gpu.ranges.reset(meter);
      if (meter.failure) std::rethrow_exception(meter.failure);
    }
  }
  if (meter.is_sampled) gpu.sampled.reset(meter);
}

void Manager::stop(Meter& meter) {
  Lock lock = reservations_.lock_for_hardware();
  Reservation& gpu = gpus_.at(meter.device);
  stop_counting(meter, gpu);
  // Without callbacks nothing would tell us in time of a capture or of the end of the context.
  if (!listening_ && gpu.is_idle()) reservations_.release(gpu, lock);
}

void Manager::stop_counting(Meter& meter, Reservation& gpu) {
  std::erase(meters_, &meter);
  gpu.last_stop = std::chrono::steady_clock::now();
  if (meter.is_sampled) gpu.sampled.remove(meter);
  if (meter.counts_ranges()) gpu.ranges.remove(meter);
  activity_.remove(meter);
  update_timing();
}

void Manager::shut_down() {
  Lock lock = reservations_.lock_for_hardware();
  for (Reservation& gpu : gpus_) {
    if (gpu.is_idle()) reservations_.release(gpu, lock);
  }
  if (!meters_.empty()) return;
  for (uint32_t device = 0; device < gpus_.size(); ++device) {
    if (std::exchange(gpus_[device].holds_primary_context, false)) cuda::release_primary_context(device);
  }
  if (monitor_.needs_callbacks() || !std::exchange(listening_, false)) return;
  // Without the lock, as CUPTI may wait for a callback that waits for it.
  lock.unlock();
  cuda::stop_listening(cuda::Role::counters);
  lock.lock();
  gate_.forget_calls();
  contexts_.clear();
  loads_ = {};
}

void Manager::start_monitor(const RequestedMetrics& requested, const KernelSelection& selection,
                            bool allow_replay, WatchSink& sink) {
  const Lock lock = gate_.lock();
  monitor_.start(requested, selection, allow_replay, sink);
  if (monitor_.needs_callbacks()) listen();
  update_timing();
}

void Manager::choose_context(Meter& meter, Reservation& gpu) {
  meter.starter = std::this_thread::get_id();
  meter.saw_work = false;
  meter.context = cuda::current_context();
  meter.context_is_guess = meter.context == nullptr || !cuda::is_live_on(meter.context, meter.device);
  if (!meter.context_is_guess) return;
  // Retaining it again brings it back after a cudaDeviceReset.
  meter.context = cuda::retain_primary_context(meter.device);
  if (std::exchange(gpu.holds_primary_context, true)) cuda::release_primary_context(meter.device);
}

// CUPTI holds back a buffer that has any unfinished record, whatever its context.
void Manager::finish_activity(const Meter& meter) {
  if (meter.context != nullptr && !contexts_.contains(meter.context)) cuda::synchronise(meter.context);
  for (const auto& [context, device] : contexts_) cuda::synchronise(context);
  cuda::flush_activity(cuda::Flush::finished_work);
}

void Manager::update_timing() {
  using Need = TimingChoice::Need;
  const bool uses_hardware =
      std::ranges::any_of(meters_, [](const Meter* meter) { return meter->catalogue != nullptr; });
  timing_.require(monitor_.counts_kernels() || std::ranges::any_of(meters_, &Meter::counts_at_launches)
                      ? Need::serial_records
                  : uses_hardware || monitor_.samples_instructions() ? Need::no_added_instructions
                                                                     : Need::nothing);
}

bool Manager::wants(const cuda::ApiFunction& function) const {
  return function.is_driver &&
         (function.issues_work() || only_waits(function) || cuda::ModuleLoads::concern(function) ||
          function.effect == Effect::begins_capture || function.effect == Effect::ends_capture);
}

void Manager::call_entered(const cuda::ApiCall& call) {
  if (gate_.is_inside_call()) return;
  const cuda::ApiFunction& function = call.function;
  if (timing_.is_needed() || monitor_.watches_kernels()) {
    waiting_call = &function;
    stalls_.begin_wait(call.kernel_name);
  }
  if (only_waits(function)) return;
  Lock lock = gate_.lock_with_priority();
  if (monitor_.is_inside_launch()) gate_.wait_for_calls();
  if (function.effect == Effect::begins_capture) {
    reservations_.wait_while_busy(lock);
    // A pause could not end during the capture.
    if (call.context != nullptr && !gate_.is_capturing()) count_in(call.context, false, lock);
  }
  const bool has_paused = call.context != nullptr && pause_for_load(call, lock);
  if (function.issues_work() && call.context != nullptr) before_work(call, lock);
  gate_.enter(function, function.issues_work() || has_paused);
}

uint32_t Manager::device_of(cuda::Context context) {
  auto known = contexts_.find(context);
  if (known == contexts_.end()) known = contexts_.emplace(context, cuda::device_of(context)).first;
  return known->second;
}

// Keeps the driver's kernel out of the counts. Where that cannot be done, module_loaded() makes them fail.
bool Manager::pause_for_load(const cuda::ApiCall& call, Lock& lock) {
  const bool may_load = call.function.issues_work() || cuda::ModuleLoads::concern(call.function);
  if (!may_load || !loads_.may_come_in(call)) return false;
  RangeCounters& ranges = gpus_.at(cuda::device_of(call.context)).ranges;
  if (!ranges.is_running() || gate_.is_capturing()) return false;
  gate_.hold_still(lock);
  if (ranges.sees_drivers_kernels(call.context) && cuda::becomes_idle(call.context, kLongestWaitForLoad))
    ranges.pause_until_work();
  if (call.kernel_name != nullptr && !ranges.sees_drivers_kernels(call.context)) cuda::load_kernel(call);
  return true;
}

void Manager::count_in(cuda::Context context, bool is_kernel, Lock& lock) {
  RangeCounters& ranges = gpus_.at(device_of(context)).ranges;
  if (!ranges.needs_pause_for(context, is_kernel)) return;
  gate_.hold_still(lock);
  ranges.before_work(context);
}

void Manager::before_work(const cuda::ApiCall& call, Lock& lock) {
  const bool is_graph = call.function.effect == Effect::launches_graph;
  const bool is_kernel = call.function.effect == Effect::launches_kernel;
  if (!gate_.this_thread_is_capturing()) {
    const uint32_t device = device_of(call.context);
    offer_context(call.context, device);
    count_in(call.context, is_kernel || is_graph, lock);
    RangeCounters& ranges = gpus_.at(device).ranges;
    if (is_kernel) ranges.note_kernel(call.context);
    if (is_graph && ranges.misses_graphs(call.context)) {
      gate_.hold_still(lock);
      ranges.give_up_for_graph();
      count_in(call.context, true, lock);
    }
    if (is_kernel || is_graph) monitor_.begin_launch(call, device);
  }
  if (is_kernel || is_graph) timing_.before_launch(call);
}

void Manager::call_left(const cuda::ApiCall& call) {
  monitor_.end_call(call);
  gate_.leave(call);
  if (waiting_call == &call.function) {
    waiting_call = nullptr;
    stalls_.end_wait();
  }
  cuda::end_timing_by_events(call);
}

void Manager::module_loaded(std::string_view cubin) {
  if (cuda::ToolCall::active() || !cuda::is_cleared_by_a_kernel(cubin)) return;
  const cuda::Context context = cuda::current_context();
  for (Reservation& gpu : gpus_) gpu.ranges.note_drivers_kernel(context);
}

// A meter moves to the context of this work if its own is gone, or was not the one meant.
void Manager::offer_context(cuda::Context context, uint32_t device) {
  const bool has_meter = std::ranges::count(meters_, context, &Meter::context) > 0;
  for (Meter* meter : meters_) {
    if (meter->device != device || !meter->follows_context()) continue;
    const bool is_meant =
        meter->starter == std::this_thread::get_id() || (meter->context_is_guess && !has_meter);
    if (meter->context == nullptr || (meter->context != context && !meter->saw_work && is_meant)) {
      meter->context = context;
      if (meter->counts_activity) activity_.follow(*meter);
    }
    meter->saw_work |= meter->context == context;
  }
}

void Manager::context_ending(cuda::Context context) {
  cuda::end_timing_in(context);
  // Our own release of a primary context comes with the lock held, and has seen to the rest.
  if (cuda::ToolCall::active()) {
    loads_.context_ending(context);
    contexts_.erase(context);
    return;
  }
  Lock lock = gate_.lock();
  reservations_.wait_while_busy(lock);
  monitor_.context_ending(context);
  loads_.context_ending(context);
  for (Reservation& gpu : gpus_) gpu.ranges.context_ending(context);
  for (Meter* meter : meters_) {
    if (meter->context == context) meter->context = nullptr;
  }
  contexts_.erase(context);
}

}  // namespace gpuprof::counters
