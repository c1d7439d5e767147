#pragma once

#include "decode/launch_sorter.hpp"
#include "decode/thread_decoder.hpp"
#include "decode/wait_targets.hpp"
#include "spool/reader.hpp"

namespace gpuprof::decode {

// One list of a spool's records, a block at a time.
class RecordList {
 public:
  RecordList(const spool::Reader& spool, uint32_t list) : spool_(spool), list_(list) { drop(0); }

  // Empty after the last.
  std::span<const spool::Record> rest_of_block() const { return std::span(records_).subspan(place_); }
  uint64_t next_ticks() const { return place_ < records_.size() ? records_[place_].time : UINT64_MAX; }
  void drop(size_t count) {
    for (place_ += count; place_ == records_.size() && spool_.read_records(list_, block_++, records_);)
      place_ = 0;
  }

 private:
  const spool::Reader& spool_;
  const uint32_t list_;
  std::vector<spool::Record> records_;
  size_t block_ = 0;
  size_t place_ = 0;
};

// One thread's view of the sorter.
class ThreadLaunches final : public LaunchLog {
 public:
  ThreadLaunches(LaunchSorter& sorter, const WaitTargets& waits) : sorter_(sorter), waits_(waits) {}

  bool has_work(uint32_t correlation) const override { return sorter_.has_work(correlation); }
  std::optional<WaitTarget> awaited(uint64_t scope, uint32_t before) override {
    return waits_.find(scope, before);
  }
  std::optional<events::LocationId> location_of(uint64_t scope) const override {
    return waits_.location_of(scope);
  }
  void add(const LaunchCall& launch) override {
    unanswered = sorter_.has_record(launch.correlation) ? 0 : unanswered + 1;
    if (has_work(launch.correlation)) batch_.push_back(launch);
  }
  void end(uint32_t correlation, spool::CallOutcome outcome) override {
    if (sorter_.has_record(correlation) || outcome == spool::CallOutcome::unknown) return;
    --unanswered;
    without_work += outcome == spool::CallOutcome::issued_work ? 1 : 0;
  }
  void pass_on() { sorter_.add_launches(std::exchange(batch_, {})); }

  uint64_t unanswered = 0;
  uint64_t without_work = 0;

 private:
  LaunchSorter& sorter_;
  const WaitTargets& waits_;
  std::vector<LaunchCall> batch_;
};

// Decodes one thread of a finished spool, with its samples and the pauses, in as many steps as is wanted.
class SpooledThread {
 public:
  struct Sources {
    const spool::Reader& spool;
    Process& process;
    LaunchSorter& launches;
    const WaitTargets& waits;
    // In ticks.
    std::span<const events::TimeSpan> pauses;
    RegionStack::Fibers& fibers;
    std::function<void(const RangeEdge&)> ranges;
  };

  static uint64_t first_ticks(const spool::Reader& spool, uint32_t thread);

  SpooledThread(const Sources& sources, const spool::Thread& thread, events::LocationLayout& location);

  // With what has just these ticks.
  void decode_until(uint64_t ticks);
  bool is_at_end() const { return records_.rest_of_block().empty() && samples_.next_ticks() >= last_ticks_; }
  uint64_t next_ticks() const {
    return std::min(records_.next_ticks(),
                    samples_.next_ticks() < last_ticks_ ? samples_.next_ticks() : UINT64_MAX);
  }
  bool has_ended() const { return decoder_.has_ended(); }
  Tally finish();

 private:
  // Returns whether that time is inside one.
  bool pass_pauses(uint64_t ticks);
  void pass_samples(uint64_t ticks);

  events::LocationLayout& location_;
  const uint64_t last_ticks_;
  ClockMap clock_;
  const std::unique_ptr<events::LocationSink> output_;
  ThreadLaunches launches_;
  ThreadDecoder decoder_;
  RecordList records_;
  RecordList samples_;
  // Those that have not ended yet.
  std::span<const events::TimeSpan> pauses_;
  uint64_t pause_begins_ = 0;
};

}  // namespace gpuprof::decode
