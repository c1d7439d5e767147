#pragma once

#include <set>

#include "decode/stream_decoder.hpp"

namespace gpuprof::decode {

// Gives GPU work its launch and its counts while the spool is still being written, in bounded memory.
class LiveLaunches final : public LaunchLog {
 public:
  LiveLaunches(Process& process, Tally& tally);

  // Call it as soon as the work is known, and start() when its time has come.
  void expect(const events::GpuWork& work);
  void expect(const events::KernelCounts& counts);
  // Work that is left out, and declared, for want of times.
  void note_untimed(const events::GpuWork& work);
  void start(const events::GpuWork& work);
  // Ends the work that is over by then.
  void advance_to(uint64_t time) {
    for (; !running_.empty() && running_.begin()->first <= time; running_.erase(running_.begin()))
      running_.begin()->second.write();
  }
  // Work that has waited this long for its launch goes on without.
  void give_up_launches_before(uint64_t ticks);
  void finish();

  bool has_work(uint32_t correlation) const override { return expected_.contains(correlation); }
  std::optional<WaitTarget> awaited(uint64_t scope, uint32_t before) override;
  std::optional<events::LocationId> location_of(uint64_t scope) const override {
    return waits_.location_of(scope);
  }
  void add(const LaunchCall& launch) override;
  void end(uint32_t correlation, spool::CallOutcome outcome) override;

 private:
  // `launch` keeps the ticks at which its last work ended.
  void decode(events::GpuWork work, LaunchCall& launch);
  void decode_without_launch(const events::GpuWork& work);

  Process& process_;
  Tally& tally_;
  StreamDecoder streams_;
  WaitTargets waits_;

  // All by correlation id.
  std::unordered_map<uint32_t, uint32_t> expected_;
  std::unordered_map<uint32_t, LaunchCall> launches_;
  std::deque<uint32_t> launch_order_;
  std::set<uint32_t> lacking_work_;
  std::set<uint32_t> untimed_before_launch_;
  std::multimap<uint32_t, events::GpuWork> before_their_launch_;
  std::multimap<uint32_t, events::KernelCounts> counts_;
  // By the time at which each ends.
  std::multimap<uint64_t, StreamDecoder::Ending> running_;
};

}  // namespace gpuprof::decode
