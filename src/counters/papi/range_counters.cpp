// Beginning and ending a pass take about 7 ms each, and values come only when it ends. Pushing and popping a
// range take under 0.5 ms. So a pass stays open between intervals, and only the last range of a pass counts.

#include "counters/papi/range_counters.hpp"

#include <algorithm>

namespace gpuprof::counters {
namespace {

using Ranges = cuda::RangeProfiler::Ranges;

constexpr size_t kMaxPushedRanges = 4;
constexpr size_t kMaxReplayedKernels = 64;

}  // namespace

template <class Step>
void RangeCounters::guarded(Step step) {
  try {
    step();
  } catch (const std::exception&) {
    for (Meter* meter : meters_) {
      if (!meter->failure) meter->failure = std::current_exception();
    }
    profiler_.reset();
  }
}

void RangeCounters::add(Meter& meter) {
  std::vector<Meter*> all = meters_;
  all.push_back(&meter);
  cuda::Configuration wanted = shared_configuration(all);

  guarded([&] { distribute(); });
  const cuda::Context before = context_;
  if (wanted.metrics != configuration_.metrics) profiler_.reset();
  std::swap(configuration_, wanted);
  try {
    count_in(meter.context);
  } catch (...) {
    profiler_.reset();
    configuration_ = std::move(wanted);
    if (serves(before)) guarded([&] { count_in(before); });
    throw;
  }
  meters_ = std::move(all);
}

void RangeCounters::remove(Meter& meter) {
  std::erase(meters_, &meter);
  if (!serves(context_)) guarded([&] { pause(); });
}

void RangeCounters::collect(const Meter& meter) {
  if (meter.context != context_ || !is_counting()) return;
  guarded([&] {
    distribute();
    resume();
  });
}

void RangeCounters::reset(Meter& meter) {
  if (meter.context != nullptr && (meter.context == context_ || profiler_ == nullptr)) {
    guarded([&] {
      if (meters_.size() == 1) {
        pause();
      } else {
        distribute();
      }
      count_in(meter.context);
    });
  }
  meter.sum.clear();
}

bool RangeCounters::needs_pause_for(cuda::Context context, bool is_kernel) const {
  const auto counts_there = [&](const Meter* meter) { return meter->context == context && !meter->failure; };
  if (std::ranges::none_of(meters_, counts_there)) return false;
  return context != context_ || !is_counting() || (is_kernel && replayed_kernels_ >= kMaxReplayedKernels);
}

void RangeCounters::before_work(cuda::Context context) {
  guarded([&] {
    distribute();
    count_in(context);
  });
}

void RangeCounters::note_kernel(cuda::Context context) {
  if (context == context_ && is_counting() && replays()) ++replayed_kernels_;
}

bool RangeCounters::misses_graphs(cuda::Context context) const {
  return context == context_ && is_counting() && std::ranges::any_of(meters_, &Meter::counts_at_launches);
}

// CUPTI may fail at the end of a pass that had a graph.
void RangeCounters::give_up_for_graph() {
  pause_until_work();
  fail(&Meter::counts_at_launches,
       {cuda::Fault::unsupported,
        "the counts would be short, as CUPTI leaves a graph's kernels out of sass events (such as "
        "flops_fp32) and of replayed ones",
        "Count them with :mode=probed after the event's name, in a program built by gpucc "
        "--gpucc-probe=counts, or keep graphs out of the interval. PAPI_reset begins a new one."});
}

bool RangeCounters::sees_drivers_kernels(cuda::Context context) const {
  return context == context_ && is_counting() && std::ranges::any_of(meters_, &Meter::sees_drivers_kernels);
}

void RangeCounters::pause_until_work() {
  guarded([&] { distribute(); });
}

void RangeCounters::fail(bool (Meter::*is_affected)() const, const cuda::Error& error) {
  for (Meter* meter : meters_) {
    if (meter->context == context_ && !meter->failure && (meter->*is_affected)())
      meter->failure = std::make_exception_ptr(error);
  }
}

// A profiler that outlives its context keeps the counters for good.
void RangeCounters::context_ending(cuda::Context context) {
  if (context != context_) return;
  guarded([&] { distribute(); });
  profiler_.reset();
  context_ = nullptr;
}

bool RangeCounters::is_counting() const {
  return profiler_ != nullptr && (replays() ? profiler_->in_pass() : profiler_->in_range());
}

bool RangeCounters::serves(cuda::Context context) const {
  return context != nullptr && std::ranges::count(meters_, context, &Meter::context) > 0;
}

void RangeCounters::count_in(cuda::Context context) {
  if (context != context_) profiler_.reset();
  context_ = context;
  if (profiler_ == nullptr) {
    profiler_ = std::make_unique<cuda::RangeProfiler>(context, configuration_,
                                                      replays() ? Ranges::each_kernel : Ranges::pushed,
                                                      replays() ? kMaxReplayedKernels : kMaxPushedRanges);
  }
  resume();
}

void RangeCounters::resume() {
  if (profiler_->in_pass() && profiler_->ranges_pushed() == kMaxPushedRanges) profiler_->end_pass();
  if (!profiler_->in_pass()) profiler_->begin_pass();
  replayed_kernels_ = 0;
  has_drivers_kernel_ = false;
  if (!replays()) profiler_->push();
}

// Stops counting, and throws away what was counted.
void RangeCounters::pause() {
  if (!is_counting()) return;
  if (replays()) {
    profiler_->end_pass();
  } else {
    profiler_->pop();
  }
}

// Stops counting, and adds what was counted to the context's meters.
void RangeCounters::distribute() {
  if (!is_counting()) return;
  if (has_drivers_kernel_)
    fail(&Meter::sees_drivers_kernels, {cuda::Fault::unsupported,
                                        "the counts would be too high, as the driver cleared a module's "
                                        "variables with a kernel of its own when counting could not pause",
                                        "Launch one of that module's kernels before the interval, or set "
                                        "CUDA_MODULE_LOADING=EAGER. PAPI_reset begins a new interval."});
  if (!replays()) profiler_->pop();
  const size_t ranges = profiler_->end_pass();
  for (Meter* meter : meters_) {
    if (meter->context != context_) continue;
    for (size_t range = replays() ? 0 : ranges - 1; range < ranges; ++range)
      meter->sum.add(profiler_->counts(), range);
  }
}

}  // namespace gpuprof::counters
