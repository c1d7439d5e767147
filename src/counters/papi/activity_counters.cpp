#include "counters/papi/activity_counters.hpp"

#include <cmath>

#include "cuda/error.hpp"

namespace gpuprof::counters {
namespace {

uint64_t& total(ActivityTotals& totals, Quantity quantity) {
  return totals.at(static_cast<size_t>(quantity));
}

void add_work(ActivityTotals& totals, const events::GpuWork& work) {
  using events::CopyKind;
  if (work.kind == events::WorkKind::kernel) {
    ++total(totals, Quantity::kernel_launches);
    if (work.has_valid_times()) total(totals, Quantity::kernel_time_ns) += work.end - work.start;
  } else if (work.copy_kind == CopyKind::host_to_device) {
    total(totals, Quantity::bytes_host_to_device) += work.bytes;
  } else if (work.copy_kind == CopyKind::device_to_host) {
    total(totals, Quantity::bytes_device_to_host) += work.bytes;
  } else if (work.copy_kind == CopyKind::device_to_device || work.copy_kind == CopyKind::peer_to_peer) {
    total(totals, Quantity::bytes_device_to_device) += work.bytes;
  }
}

}  // namespace

void ActivityCounters::follow(const Meter& meter) {
  const uint32_t context_id = cuda::id_of(meter.context);
  cuda::start_activity(cuda::Role::counters, *this);
  const std::lock_guard lock(mutex_);
  tallies_[&meter].context_ids.insert(context_id);
}

void ActivityCounters::remove(const Meter& meter) {
  std::unique_lock lock(mutex_);
  if (tallies_.erase(&meter) == 0 || !tallies_.empty()) return;
  lock.unlock();
  cuda::stop_activity(cuda::Role::counters);
}

ActivityTotals ActivityCounters::read(const Meter& meter) {
  const std::lock_guard lock(mutex_);
  const Tally& tally = tallies_.at(&meter);
  if (tally.lost_records) throw cuda::Error(cuda::Fault::other, "CUPTI dropped records of kernels or copies");
  ActivityTotals totals = tally.totals;
  uint64_t& time = total(totals, Quantity::kernel_time_ns);
  time = std::llround(static_cast<double>(time) / cuda::activity_ticks_per_nanosecond());
  return totals;
}

void ActivityCounters::reset(const Meter& meter) {
  const std::lock_guard lock(mutex_);
  Tally& tally = tallies_.at(&meter);
  tally = {tally.context_ids};
}

void ActivityCounters::work_done(const events::GpuWork& work, const char* /*kernel_name*/) {
  const std::lock_guard lock(mutex_);
  for (auto& [meter, tally] : tallies_) {
    if (tally.context_ids.contains(work.context)) add_work(tally.totals, work);
  }
}

void ActivityCounters::records_dropped(uint64_t /*count*/) {
  const std::lock_guard lock(mutex_);
  for (auto& [meter, tally] : tallies_) tally.lost_records = true;
}

}  // namespace gpuprof::counters
