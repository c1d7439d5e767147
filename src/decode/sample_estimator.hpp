// Estimates where a thread was between its samples.
//
// A gap is the time between two of a thread's recorded events, outside calls. A sample stands for the period
// around it. Where that reaches past an edge of its gap, the rest goes to the edges of later gaps of the same
// kind, which are those that follow the same call path. So a function that only ever runs for microseconds
// between two calls still gets its share, and at the right place.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_map>

#include "decode/frame_regions.hpp"

namespace gpuprof::decode {

class SampleEstimator {
 public:
  struct Sample {
    uint64_t time = 0;
    uint64_t cpu_time = 0;
    // Those of spool::Sample.
    uint64_t flags = 0;
    // Those of a blocked one end with a frame that says so.
    SampledFrames frames{};

    bool is_blocked() const { return (flags & spool::Sample::kBlocked) != 0; }
  };
  // The thread is in these frames from that time on.
  using Show = std::function<void(const SampledFrames& frames, uint64_t time)>;

  SampleEstimator(const ProcessInfo& info, FrameRegions& regions, Show show)
      : info_(info), regions_(regions), show_(std::move(show)) {}

  void begin_gap(uint64_t kind, uint64_t time);
  // False if nothing is known of the gap.
  bool end_gap(uint64_t time);
  uint64_t start_of_gap() const { return start_; }
  bool is_in_gap(uint64_t time) const { return is_in_gap_ && time >= start_; }

  // Any sample, in the order of time. Outside a gap it needs no frames.
  void add(const Sample& sample);

 private:
  // The sample that an edge's time goes to. One takes the place of another with a chance that follows how far
  // it reaches past the edge.
  struct Edge {
    std::optional<SampledFrames> frames;
    uint64_t owed = 0;

    void offer(const SampledFrames& sampled, uint64_t past, uint64_t half_period);
  };
  struct Memory {
    Edge head;
    Edge tail;
    std::optional<SampledFrames> running;
    std::optional<SampledFrames> blocked;
  };

  uint64_t half_period() const { return info_.sampling ? info_.sampling->period_nanoseconds / 2 : 0; }
  void place(const Sample& sample);
  uint64_t time_in_other_state(const Sample& sample, uint64_t from) const;
  SampledFrames other_state(const Sample& sample, const Memory& memory) const;

  const ProcessInfo& info_;
  FrameRegions& regions_;
  const Show show_;
  // By the kind of gap.
  std::unordered_map<uint64_t, Memory> memories_;
  uint64_t kind_ = 0;
  uint64_t start_ = 0;
  uint64_t end_ = 0;
  bool is_in_gap_ = false;
  // The last sample, whether it lies in this gap, and the time outside gaps since.
  std::optional<Sample> last_;
  bool is_sampled_ = false;
  uint64_t in_calls_ = 0;
};

}  // namespace gpuprof::decode
