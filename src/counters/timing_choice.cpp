#include "counters/timing_choice.hpp"

#include <utility>

#include "cuda/event_timer.hpp"
#include "cuda/kernel_launch.hpp"

namespace gpuprof::counters {

using cuda::KernelTiming;

void TimingChoice::require(Need need) {
  if (need_.exchange(need) == need) return;
  launched_serially_ = false;
  use(need == Need::nothing                                ? KernelTiming::concurrent_records
      : need == Need::serial_records || !saw_other_stream_ ? KernelTiming::serial_records
                                                           : KernelTiming::events);
}

void TimingChoice::before_launch(const cuda::ApiCall& call) {
  const bool may_use_events = need_ == Need::no_added_instructions && cuda::are_kernels_recorded();
  if (saw_other_stream_ && !may_use_events) return;
  const bool is_kernel = call.kernel_name != nullptr;
  void* const stream = is_kernel ? cuda::launch_of(call).stream : nullptr;
  if (!cuda::runs_work(stream)) return;
  if (stream != nullptr) saw_other_stream_ = true;
  if (!may_use_events) return;
  use(is_kernel && saw_other_stream_ ? KernelTiming::events : KernelTiming::serial_records);
  if (cuda::kernel_timing() == KernelTiming::events) return cuda::begin_timing_by_events(call);
  launched_serially_ = true;
}

bool TimingChoice::may_hold_kernels_back() const {
  return need_ == Need::serial_records || (launched_serially_ && saw_other_stream_);
}

void TimingChoice::use(KernelTiming timing) {
  if (std::exchange(timing_, timing) == timing) return;
  gate_.wait_for_calls();
  cuda::time_kernels_by(timing);
}

}  // namespace gpuprof::counters
