#pragma once

#include <deque>
#include <map>
#include <variant>

#include "follow/thread_follower.hpp"
#include "follow/track_follower.hpp"

namespace gpuprof::follow {

// Folds the blocks of a spool into a profile. A GPU's records come long after the host's of the same time, so
// the latest of both are held back, up to a limit, and folded in the order of time.
class ProcessFollower final : trace::EventFacts {
 public:
  ProcessFollower() { thread(0); }

  void add(spool::Fact& fact);
  void add(uint32_t thread_index, std::span<const spool::Record> records);
  // Folds what need be held back no longer.
  void catch_up();
  const trace::ProcessFacts& facts() const { return process_.facts; }

  struct Result {
    profile::Profile profile;
    // Those of its gaps and notes that the user has not been told of.
    std::vector<std::string> new_gaps{};
    std::vector<std::string> new_notes{};
  };
  Result finish() &&;

 private:
  using Happening = std::variant<events::GpuWork, events::MemoryChange, spool::RangeEdge, spool::Pause,
                                 spool::Serialisation, events::TrackSample, events::ThreadBlocks>;

  void add(const events::GpuWork& work) override;
  void add(const events::MemoryChange& change) override { held_.emplace(change.ticks, change); }
  void add(const spool::RangeEdge& edge) override { held_.emplace(edge.ticks, edge); }
  void add(const events::TrackSample& sample) override { held_.emplace(sample.ticks, sample); }
  void add(const events::ThreadBlocks& blocks) override { held_.emplace(blocks.first_ticks, blocks); }
  void add(const events::KernelCounts& counts) override { gpu_.expect(counts); }

  ThreadFollower& thread(uint32_t index);
  void end_thread(uint32_t index, uint64_t time);
  void reset_clock();
  // Folds all before this time, and more while too much is held.
  void fold_until(uint64_t ticks);
  void fold(const Happening& happening, uint64_t ticks);
  void describe(profile::Profile& profile);
  void remark(Result& result);

  LiveProcess process_;
  GpuFollower gpu_{process_};
  TrackFollower tracks_{process_};
  std::map<uint32_t, ThreadFollower> threads_;
  // Those of threads that have ended, for later threads to share.
  std::vector<profile::LocationIndex> spare_locations_;
  size_t thread_locations_ = 0;
  uint64_t repairs_ = 0;
  uint64_t splits_ = 0;
  // By thread. None is empty.
  std::map<uint32_t, std::deque<spool::Record>> records_;
  // Those threads, by the time of their first record.
  std::multimap<uint64_t, uint32_t> waiting_;
  size_t held_records_ = 0;
  std::multimap<uint64_t, Happening> held_;

  uint64_t latest_work_ticks_ = 0;
  std::optional<uint64_t> paused_since_;
  uint64_t kernels_without_times_ = 0;
  uint64_t copies_without_times_ = 0;
};

}  // namespace gpuprof::follow
