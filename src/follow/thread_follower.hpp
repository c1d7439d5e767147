#pragma once

#include "follow/gpu_follower.hpp"
#include "trace/merge/host_regions.hpp"

namespace gpuprof::follow {

// Folds one thread's records.
class ThreadFollower final : trace::RegionOutput {
 public:
  ThreadFollower(LiveProcess& process, GpuFollower& gpu, uint32_t index, profile::LocationIndex location);

  // A record inside a pause ends something that began before it, and must be given the pause's start.
  void fold(const spool::Record& record, uint64_t time);
  void pass_pause(uint64_t start, uint64_t end);
  void finish(uint64_t time);
  bool has_ended() const { return !is_alive_; }
  profile::LocationIndex location() const { return location_; }
  void forget_addresses() { regions_.forget_addresses(); }
  const trace::RegionStack& stack() const { return stack_; }

 private:
  void enter(uint64_t time, uint32_t region) override;
  void leave(uint64_t time, uint32_t region) override;
  void counts(uint64_t time, uint32_t metric, std::span<const uint64_t> values) override;

  void enter_call(const spool::Record& record, uint64_t time);
  void fold_message(const spool::Record& record, uint64_t time);

  LiveProcess& process_;
  GpuFollower& gpu_;
  const spool::Thread thread_;
  const profile::LocationIndex location_;
  trace::HostRegions regions_;
  trace::RegionStack stack_;

  // For the next Enter or Leave.
  events::Link link_;
  std::optional<events::Awaited> awaited_;
  std::optional<events::Awaited> wait_;
  std::optional<spool::Record> operand_;
  // The correlation id of the open call, if it can issue work.
  std::optional<uint32_t> open_launch_;
  std::vector<events::MetricValue> counts_;
  bool is_alive_;
  uint64_t birth_ = 0;
};

}  // namespace gpuprof::follow
