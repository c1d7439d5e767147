#pragma once

#include <deque>
#include <map>
#include <set>
#include <unordered_map>

#include "follow/live_process.hpp"
#include "trace/merge/gpu_metrics.hpp"
#include "trace/merge/launches.hpp"
#include "trace/merge/stream_locations.hpp"

namespace gpuprof::follow {

// Ties GPU work to its launch and puts it on its stream, in bounded memory.
class GpuFollower {
 public:
  explicit GpuFollower(LiveProcess& process)
      : process_(process), streams_(process.facts, layout_), metrics_(process.facts, process.tables) {}

  // Call it as soon as the work is known, and start() when its time has come.
  void expect(const events::GpuWork& work);
  void expect(const events::KernelCounts& counts);
  // Work that is left out, and declared, for want of times.
  void note_untimed(const events::GpuWork& work);
  void start(const events::GpuWork& work);
  // Ends the work that is over by then.
  void advance_to(uint64_t time) {
    if (!running_.empty() && running_.begin()->first <= time) end_work_until(time);
  }
  // Work that has waited this long for its launch goes on without.
  void give_up_launches_before(uint64_t ticks);

  bool has_work(uint32_t correlation) const { return expected_.contains(correlation); }
  void add_launch(const trace::Launch& launch);
  // For a launch that has turned out to need no record.
  void excuse_launch(uint32_t correlation) { lacking_work_.erase(correlation); }
  // The last work in the scope that was issued before this correlation id.
  std::optional<events::Awaited> awaited(uint64_t scope, uint32_t before);

  uint64_t without_launch() const { return without_launch_; }
  uint64_t launches_without_work() const { return given_up_launches_ + lacking_work_.size(); }
  // Counts whose kernel had been folded before they came, or never came.
  uint64_t stray_counts() const { return dropped_counts_ + counts_.size(); }
  void name_streams();

 private:
  struct Scope {
    // Rising.
    std::deque<uint32_t> correlations;
    size_t expected = 0;
    std::optional<events::GpuWork> first_work;
  };

  struct Lane {
    profile::LocationIndex location;
    uint32_t stream;
    uint32_t number;
    uint64_t free_from = 0;
    trace::GpuMetrics::Totals totals{};
  };

  struct Ending {
    profile::LocationIndex location;
    events::Event event;
    trace::KernelRows rows{};
  };

  void emit(const events::GpuWork& work, const trace::Launch* launch);
  Lane& take_lane(const events::GpuWork& work, trace::TimeSpan span);
  void enter(Lane& lane, uint32_t region, const events::Link& link, const events::MetricValues& counts,
             trace::TimeSpan span);
  void end_work_until(uint64_t time);
  Lane& lane_of(const events::GpuWork& work, uint32_t number);
  uint32_t region_of(const events::GpuWork& work);

  LiveProcess& process_;
  trace::ProcessLayout layout_;
  trace::StreamLocations streams_;
  trace::GpuMetrics metrics_;
  // By the index in the layout.
  std::map<size_t, Lane> lanes_;
  std::unordered_map<uint64_t, uint32_t> regions_;

  std::unordered_map<uint32_t, uint32_t> expected_;
  std::map<uint64_t, Scope> scopes_;
  std::unordered_map<uint32_t, trace::Launch> launches_;
  std::deque<uint32_t> launch_order_;
  // By correlation id.
  std::set<uint32_t> lacking_work_;
  std::set<uint32_t> untimed_before_launch_;
  std::multimap<uint32_t, events::GpuWork> before_their_launch_;
  std::multimap<uint32_t, events::KernelCounts> counts_;
  // By the time at which each ends.
  std::multimap<uint64_t, Ending> running_;
  uint64_t dropped_counts_ = 0;
  uint64_t copies_ = 0;
  uint64_t without_launch_ = 0;
  uint64_t given_up_launches_ = 0;
};

}  // namespace gpuprof::follow
