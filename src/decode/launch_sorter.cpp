#include "decode/launch_sorter.hpp"

namespace gpuprof::decode {

void LaunchSorter::add_work(const events::GpuWork& work) {
  if (work.correlation != 0) correlations_.insert(work.correlation);
  work_.add({work, arrivals_++});
}

void LaunchSorter::add_counts(const events::KernelCounts& counts) {
  if (!values_) values_.emplace(File::temporary(scratch_));
  const size_t size = counts.counts.size();
  counts_.add({counts.correlation, static_cast<uint32_t>(size), values_->size(), counts.nanoseconds,
               counts.is_graph});
  values_->append(std::as_bytes(std::span(counts.counts.metrics).first(size)));
  values_->append(std::as_bytes(std::span(counts.counts.values).first(size)));
}

events::KernelCounts LaunchSorter::read_back(const StoredCounts& counts) const {
  if (counts.values == 0) return {counts.correlation, counts.is_graph, counts.nanoseconds};
  events::MetricValues result{std::vector<uint32_t>(counts.values), std::vector<double>(counts.values)};
  const auto metrics = std::as_writable_bytes(std::span(result.metrics));
  if (!values_->read_at(counts.offset, metrics) ||
      !values_->read_at(counts.offset + metrics.size(), std::as_writable_bytes(std::span(result.values))))
    throw std::runtime_error(values_->path().string() + " was cut short");
  return {counts.correlation, counts.is_graph, counts.nanoseconds, std::move(result)};
}

void LaunchSorter::add_launches(std::span<const LaunchCall> launches) {
  const std::lock_guard lock(mutex_);
  for (const LaunchCall& launch : launches) launches_.add(launch);
}

void LaunchSorter::for_each_in_stream_order(const Receiver& receive) {
  work_.finish();
  launches_.finish();
  counts_.finish();
  ExternalSorter<LaunchedWork> paired(scratch_);
  LaunchCall launch;
  uint64_t last_end = 0;
  for (; work_.front() != nullptr; work_.pop()) {
    events::GpuWork work = work_.front()->work;
    while (launches_.front() != nullptr && launches_.front()->correlation < work.correlation) launches_.pop();
    // A graph's kernels share one launch. After a kernel replay CUPTI gives several calls one id, and those
    // pair up with their work in order.
    const LaunchCall* next = launches_.front();
    if (next != nullptr && next->correlation == work.correlation &&
        (launch.correlation != work.correlation || next->is_certain)) {
      launch = *next;
      launches_.pop();
      last_end = launch.ticks;
    } else if (launch.correlation != work.correlation) {
      launch = {};
    }
    if (!work.has_valid_times()) work.start = work.end = last_end;
    last_end = work.end;
    while (counts_.front() != nullptr && counts_.front()->correlation < work.correlation) counts_.pop();
    StoredCounts counts;
    if (counts_.front() != nullptr && counts_.front()->correlation == work.correlation &&
        work.kind == events::WorkKind::kernel) {
      counts = *counts_.front();
      counts_.pop();
    }
    if (work.has_valid_times()) paired.add({work, launch, counts});
  }
  paired.finish();
  for (; paired.front() != nullptr; paired.pop())
    receive(paired.front()->work, paired.front()->launch, read_back(paired.front()->counts));
}

}  // namespace gpuprof::decode
