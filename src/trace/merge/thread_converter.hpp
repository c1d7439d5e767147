#pragma once

#include <span>
#include <vector>

#include "trace/merge/clock_map.hpp"
#include "trace/merge/host_regions.hpp"
#include "trace/merge/launches.hpp"
#include "trace/merge/mpi_events.hpp"
#include "trace/merge/region_stack.hpp"
#include "trace/merge/wait_targets.hpp"
#include "trace/write/event_writer.hpp"

namespace gpuprof::trace {

// Turns one thread's records into events.
class ThreadConverter final : RegionOutput {
 public:
  // What the threads of a process share.
  struct Process {
    const ProcessFacts& facts;
    const ClockMap& clock;
    Symboliser& symboliser;
    Tables& tables;
    LaunchMatcher& matcher;
    const WaitTargets& waits;
    const CommunicatorIds& communicators;
  };

  struct Tally {
    uint64_t repairs = 0;
    uint64_t splits = 0;
    // Calls that issued work of which there is no record.
    uint64_t launches_without_work = 0;
    // Calls that may have, after the last one whose work was recorded.
    uint64_t unanswered_launches = 0;
  };

  ThreadConverter(const Process& process, const spool::Thread& thread, events::LocationId location,
                  EventWriter& writer);

  void convert(std::span<const spool::Record> records);
  // Leaves what is still open when the process ends.
  Tally finish();
  std::string name() const { return regions_.name_of_thread(thread_); }

 private:
  void enter(uint64_t time, uint32_t region) override;
  void leave(uint64_t time, uint32_t region) override;
  void counts(uint64_t time, uint32_t metric, std::span<const uint64_t> values) override;

  void convert(const spool::Record& record, uint64_t time);
  uint64_t pass_pauses(uint64_t ticks);
  void write_pause(uint64_t first_ticks, uint64_t last_ticks);
  void enter_call(const spool::Record& record, uint64_t time);
  void leave_call(spool::CallOutcome outcome, uint64_t time);
  void mark_life(uint64_t ticks, bool begins);

  const Process process_;
  const spool::Thread thread_;
  const events::LocationId location_;
  EventWriter& writer_;
  ClockMap clock_;
  HostRegions regions_;
  RegionStack stack_;
  MpiEvents mpi_;

  std::vector<Launch> launches_;
  std::optional<WaitTarget> wait_;
  // The open call can issue work, and there is no record of any.
  bool call_lacks_work_ = false;
  size_t next_pause_ = 0;
  // When that pause begins.
  uint64_t pause_ticks_ = 0;
  bool is_alive_ = false;
  uint64_t birth_ticks_ = 0;
  std::vector<OTF2_MetricValue> counts_;
  std::vector<OTF2_Type> count_types_;
  Tally tally_;
};

}  // namespace gpuprof::trace
