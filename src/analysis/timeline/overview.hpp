// A timeline of bounded size. While there is room it has everything; then it sums ever longer stretches.
#pragma once

#include "analysis/timeline/slicer.hpp"

namespace gpuprof::analysis {

// One slice, or several short ones that lie close together.
struct Block {
  Nanoseconds start;
  Nanoseconds end;
  // Of several, one that took much of their time.
  const events::Region* region;
  uint64_t count;
  Nanoseconds busy;
  // These two are for one slice alone.
  std::optional<uint64_t> flow;
  SliceDetails details;
};

// A reading, or several that lie close together.
struct Level {
  Nanoseconds time;
  double least;
  double greatest;
  double last;
};

struct Lane {
  events::Location location;
  // By depth, each in the order of time.
  std::vector<std::vector<Block>> rows{};
  std::map<std::string, std::vector<Level>> tracks{};
};

struct Arrow {
  struct End {
    size_t lane;
    Nanoseconds time;
  };
  End send;
  End receive;
  uint64_t bytes = 0;
};

struct Overview {
  static constexpr size_t kMaxBlocks = 200'000;
  static constexpr size_t kMaxLevels = 50'000;
  static constexpr size_t kMaxArrows = 20'000;
  static constexpr size_t kMaxLanes = 1024;
  static constexpr size_t kMaxTracks = 2048;
  static constexpr uint32_t kMaxDepth = 32;

  Interval window;
  std::vector<Lane> lanes{};
  // By a hash of their numbers.
  std::map<uint64_t, Arrow> arrows{};

  // What is shorter than these may be summed. They are 0 if nothing is.
  Nanoseconds block_grain = 0;
  Nanoseconds level_grain = 0;
  // One message in this many has an arrow.
  uint64_t arrow_step = 1;
  uint64_t slices = 0;
  uint64_t slices_too_deep = 0;
  uint64_t locations_left_out = 0;
  uint64_t readings_left_out = 0;
};

class Condenser final : public SliceSink {
 public:
  // Of the locations it keeps those of the first processes.
  Condenser(const events::Definitions& definitions, Interval window);

  void begin_location(const events::Location& location) override;
  void add(const Slice& slice) override;
  void add(const MessageFlow& message) override;
  void add_reading(const std::string& track, Nanoseconds time, double value) override;

  Overview take() && { return std::move(overview_); }

 private:
  Nanoseconds coarser(Nanoseconds grain) const;
  void make_room_for_blocks();
  void make_room_for_levels();

  Overview overview_;
  std::unordered_map<events::LocationId, size_t> lane_of_;
  std::optional<size_t> lane_;
  size_t blocks_ = 0;
  size_t levels_ = 0;
  size_t tracks_ = 0;
  uint64_t messages_ = 0;
};

}  // namespace gpuprof::analysis
