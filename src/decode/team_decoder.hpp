#pragma once

#include <map>
#include <vector>

#include "decode/host_regions.hpp"
#include "decode/sampled_thread.hpp"

namespace gpuprof::decode {

// Turns one thread's records of teams, locks, tasks and other threads into events.
class TeamDecoder {
 public:
  // `sampled` may be null.
  TeamDecoder(Process& process, events::LocationId location, events::LocationSink& output,
              SampledThread* sampled, HostRegions& regions, RegionStack& stack)
      : process_(process),
        location_(location),
        output_(output),
        sampled_(sampled),
        regions_(regions),
        stack_(stack) {}

  void decode(const spool::Record& record, uint64_t time);
  // A worker may end before it hears of the join.
  void finish(uint64_t time);

  bool is_worker() const { return is_worker_; }

 private:
  struct OpenTeam {
    uint32_t communicator;
    RegionStack::Region region;
    uint64_t begun;
    bool is_master;
  };

  void begin(const spool::Record& record, uint64_t time);
  void end(uint64_t time);
  uint32_t communicator_of(const spool::TeamRecord& team);

  Process& process_;
  const events::LocationId location_;
  events::LocationSink& output_;
  SampledThread* const sampled_;
  HostRegions& regions_;
  RegionStack& stack_;
  std::vector<OpenTeam> open_;
  // By the team and the thread's number in it.
  std::map<std::pair<uint64_t, uint32_t>, uint32_t> communicators_;
  bool is_worker_ = false;
};

}  // namespace gpuprof::decode
