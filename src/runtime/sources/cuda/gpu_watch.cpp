#include "runtime/sources/cuda/gpu_watch.hpp"

#include "common/message.hpp"
#include "counters/manager.hpp"
#include "counters/probed/probed_counters.hpp"
#include "cuda/error.hpp"
#include "runtime/core/picked_labels.hpp"
#include "runtime/core/threads.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/sources/cuda/start_up.hpp"

namespace gpuprof::runtime {

using counters::Inspection;
using counters::Manager;
using counters::ProbedCounters;

GpuWatch::GpuWatch(channel::Sender& spool, Labels& labels, const Settings& settings)
    : spool_(spool),
      labels_(labels),
      requested_(counters::parse_requested_metrics(settings.metrics, settings.sample)),
      selection_(settings.kernels),
      allow_replay_(settings.replay),
      has_started_(requested_.empty()) {
  for (const std::string& refusal : requested_.refusals) explain(refusal);
  if (requested_.inspection == Inspection::none && requested_.probed_events.empty() &&
      !selection_.text().empty())
    explain("GPUPROF_KERNELS has no effect, as GPUPROF_METRICS names nothing to count on kernels");
}

template <class Step>
void GpuWatch::guarded(Step step) {
  try {
    step();
  } catch (const cuda::Error& error) {
    explain("the GPU is not measured: " + error.with_remedy());
  }
}

void GpuWatch::prepare(bool has_callbacks) {
  if (!has_callbacks && !has_started_.exchange(true))
    return explain("the GPU is not measured, as another tool holds CUPTI's callbacks");
  if (has_callbacks && !requested_.probed_events.empty())
    ProbedCounters::instance().start_watch(
        probed_.emplace(requested_.probed_events, selection_, static_cast<WatchSink&>(*this)));
  if (requested_.inspection == Inspection::lines || requested_.inspection == Inspection::pc_sampling)
    guarded(cuda::keep_loaded_cubins);
}

void GpuWatch::start_once() {
  const StartUpScope set_up(StartUp::set_up);
  std::call_once(starting_, [this] {
    guarded([this] {
      Manager::instance().start_monitor(requested_, selection_, allow_replay_, *this);
      is_watching_ = true;
    });
    if (probed_) guarded([] { ProbedCounters::instance().require(events::CountLevel::threads); });
    has_started_ = true;
  });
}

void GpuWatch::add_gpu(uint32_t device) {
  start();
  if (!is_watching_) return;
  const StartingOwnThreads own;
  guarded([&] { Manager::instance().monitor().watch_gpu(device); });
}

bool GpuWatch::poll() {
  const std::lock_guard lock(poll_mutex_);
  if (!is_watching_) return false;
  guarded([] { Manager::instance().monitor().deliver_measurements(); });
  if (probed_) {
    ProbedCounters::instance().hand_over_arrivals(false);
    probed_->deliver_lines(false);
  }
  return true;
}

void GpuWatch::take_probed_counts() const {
  if (probed_) ProbedCounters::instance().hand_over_arrivals(true);
}

void GpuWatch::finish() {
  const std::lock_guard lock(poll_mutex_);
  if (probed_) guarded([] { ProbedCounters::instance().finish_watch(); });
  if (is_watching_.exchange(false)) guarded([] { Manager::instance().monitor().stop(); });
}

bool GpuWatch::is_recording() const { return hooks_are_on(); }

bool GpuWatch::is_label_picked() const { return PickedLabels::is_picked(); }

uint64_t GpuWatch::ticks() const { return channel::ticks(); }

void GpuWatch::tool_time(bool begins) {
  append_even_if_paused(begins ? spool::RecordKind::region_enter : spool::RecordKind::region_leave,
                        labels_.id_of(spool::LabelKind::tool, "", "gpuprof: counting"));
}

void GpuWatch::explain(const std::string& text) {
  const std::lock_guard lock(mutex_);
  if (!explained_.insert(text).second) return;
  tell_user(text);
  spool_.add(spool::Note{text, 0, true});
}

}  // namespace gpuprof::runtime
