#include "decode/live_launches.hpp"

namespace gpuprof::decode {
namespace {

using events::GpuWork;

// CUDA's queues hold about a thousand launches a stream.
constexpr size_t kMaxLaunches = 1U << 17U;
constexpr size_t kMaxEarlyWork = 1U << 16U;
// As many as there may be launches among the records that have yet to be decoded.
constexpr size_t kMaxHeldUntimed = 1U << 18U;

}  // namespace

LiveLaunches::LiveLaunches(Process& process, Tally& tally)
    : process_(process), tally_(tally), streams_(process, tally, [this](StreamDecoder::Ending&& ending) {
        running_.emplace(ending.event.time, std::move(ending));
      }) {}

void LiveLaunches::expect(const GpuWork& work) {
  if (!work.has_launch()) return;
  ++expected_[work.correlation];
  lacking_work_.erase(work.correlation);
  waits_.add_work(work);
}

void LiveLaunches::expect(const events::KernelCounts& counts) {
  tally_.kernels_timed_by_replay += counts.nanoseconds > 0 ? 1 : 0;
  counts_.emplace(counts.correlation, counts);
  if (counts_.size() <= kMaxEarlyWork) return;
  counts_.erase(counts_.begin());
  ++tally_.stray_counts;
}

void LiveLaunches::note_untimed(const GpuWork& work) {
  if (lacking_work_.erase(work.correlation) > 0 || launches_.contains(work.correlation)) return;
  untimed_before_launch_.insert(work.correlation);
  if (untimed_before_launch_.size() > kMaxHeldUntimed)
    untimed_before_launch_.erase(untimed_before_launch_.begin());
}

void LiveLaunches::start(const GpuWork& work) {
  if (!work.has_launch()) return decode_without_launch(work);
  if (const auto launch = launches_.find(work.correlation); launch != launches_.end())
    return decode(work, launch->second);
  before_their_launch_.emplace(work.correlation, work);
  if (before_their_launch_.size() > kMaxEarlyWork)
    decode_without_launch(before_their_launch_.extract(before_their_launch_.begin()).mapped());
}

void LiveLaunches::give_up_launches_before(uint64_t ticks) {
  while (!before_their_launch_.empty()) {
    const GpuWork& first = before_their_launch_.begin()->second;
    if (ticks != UINT64_MAX && (!first.has_valid_times() || first.start >= ticks)) return;
    decode_without_launch(before_their_launch_.extract(before_their_launch_.begin()).mapped());
  }
}

void LiveLaunches::finish() {
  give_up_launches_before(UINT64_MAX);
  advance_to(UINT64_MAX);
  tally_.launches_without_work += lacking_work_.size();
  tally_.stray_counts += counts_.size();
}

void LiveLaunches::add(const LaunchCall& launch) {
  const auto [entry, is_new] = launches_.try_emplace(launch.correlation, launch);
  if (!is_new && launch.is_certain) entry->second = launch;
  if (untimed_before_launch_.erase(launch.correlation) == 0 && is_new && !has_work(launch.correlation))
    lacking_work_.insert(launch.correlation);
  for (auto early = before_their_launch_.lower_bound(launch.correlation);
       early != before_their_launch_.end() && early->first == launch.correlation;
       early = before_their_launch_.erase(early))
    decode(early->second, entry->second);
  if (is_new) launch_order_.push_back(launch.correlation);
  if (launch_order_.size() <= kMaxLaunches) return;
  launches_.erase(launch_order_.front());
  tally_.launches_without_work += lacking_work_.erase(launch_order_.front());
  launch_order_.pop_front();
}

void LiveLaunches::end(uint32_t correlation, spool::CallOutcome outcome) {
  if (outcome != spool::CallOutcome::issued_work) lacking_work_.erase(correlation);
}

std::optional<WaitTarget> LiveLaunches::awaited(uint64_t scope, uint32_t before) {
  waits_.locate_streams(process_.streams);
  return waits_.find(scope, before);
}

void LiveLaunches::decode_without_launch(const GpuWork& work) {
  LaunchCall none;
  decode(work, none);
}

void LiveLaunches::decode(GpuWork work, LaunchCall& launch) {
  if (work.has_launch() && --expected_[work.correlation] == 0) expected_.erase(work.correlation);
  waits_.pass_work(work);
  if (!work.has_valid_times()) work.start = work.end = launch.ticks;
  if (!work.has_valid_times()) return;
  launch.ticks = work.end;
  events::KernelCounts counts;
  if (const auto found = counts_.lower_bound(work.correlation);
      work.kind == events::WorkKind::kernel && found != counts_.end() && found->first == work.correlation)
    counts = std::move(counts_.extract(found).mapped());
  const events::TimeSpan span = streams_.place(work, launch, counts);
  advance_to(span.first);
  streams_.decode(work, launch, counts, span);
}

}  // namespace gpuprof::decode
