// What a GPU's counters and sensors measured, as the counters report it and the spool stores it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace gpuprof::events {

// Its numbers are stored in spools.
enum class Gathering : uint8_t {
  // On each launch that is counted, in the same pass as the others.
  at_once = 0,
  // On some launches, while other metrics had the rest.
  in_turns = 1,
  replayed = 2,
  // Over time.
  sampled = 3,
  // For each source line.
  by_line = 4,
};

// A running total in joules, from which reports give the energy of phases and kernels.
inline constexpr const char* kEnergyMetric = "GPU energy";

struct GpuMetric {
  uint32_t id = 0;
  std::string name;
  std::string description;
  std::string unit;
  // Its value for several kernels is the sum of theirs.
  bool is_additive = false;
  Gathering gathering = Gathering::at_once;
};

// Ids of GpuMetrics, and the value of each.
struct MetricValues {
  std::vector<uint32_t> metrics;
  std::vector<double> values;

  // A damaged spool may give lists of different lengths.
  size_t size() const { return std::min(metrics.size(), values.size()); }
  void add(uint32_t metric, double value) {
    metrics.push_back(metric);
    values.push_back(value);
  }
};

struct KernelCounts {
  // That of its launch.
  uint32_t correlation = 0;
  // They are for all the work of a graph launch.
  bool is_graph = false;
  // For a replayed kernel, which CUPTI does not time. Otherwise 0.
  uint64_t nanoseconds = 0;
  MetricValues counts{};
};

// Each value holds from this time until the next sample of its metric.
struct TrackSample {
  uint64_t ticks = 0;
  uint32_t device = 0;
  MetricValues readings{};
};

// From Volta on an instruction has 128 bits.
struct MachineInstruction {
  // Such as 90 for sm_90, or 0 if there is no instruction.
  uint32_t architecture = 0;
  // In its function.
  uint64_t offset = 0;
  uint64_t low = 0;
  uint64_t high = 0;

  // The next three bits are the form of its operands.
  uint32_t operation() const { return low & 0x1ffU; }
  bool is_barrier() const { return operation() == 0x11d; }
  auto operator<=>(const MachineInstruction&) const = default;
};

// Counts of one line add up.
struct LineCounts {
  // The mangled name of the kernel, or of a function that it calls.
  std::string kernel;
  // "" and 0 without line information.
  std::string file;
  uint32_t line = 0;
  MetricValues counts{};
  // If they are of one instruction of the line: that, and the symbol of the library routine that it is part
  // of.
  MachineInstruction instruction{};
  std::string routine{};
};

// Some of the thread blocks of one launch. A launch's come in the order of their starts.
struct ThreadBlocks {
  uint32_t device = 0;
  uint32_t correlation = 0;
  // The id of its name.
  uint32_t kernel = 0;
  uint32_t blocks_in_launch = 0;
  // When the launch's first block started. `starts` and `ends` count from here.
  uint64_t first_ticks = 0;
  // x counts fastest.
  std::vector<uint32_t> indexes{};
  std::vector<uint32_t> multiprocessors{};
  std::vector<uint64_t> starts{};
  std::vector<uint64_t> ends{};

  struct Block {
    uint32_t device, correlation, kernel, blocks_in_launch, index, multiprocessor;
    uint64_t first_ticks, start, end;
  };

  size_t size() const {
    return std::min({indexes.size(), multiprocessors.size(), starts.size(), ends.size()});
  }
  Block operator[](size_t i) const {
    return {device,
            correlation,
            kernel,
            blocks_in_launch,
            indexes[i],
            multiprocessors[i],
            first_ticks,
            first_ticks + starts[i],
            first_ticks + ends[i]};
  }
};

// The members of the metric that a trace has for each block, in this order.
enum BlockMember {
  kBlockLaunch,
  kBlocksInLaunch,
  kBlockIndex,
  kBlockMultiprocessor,
  kBlockStart,
  kBlockEnd,
  kBlockMembers
};
inline constexpr const char* kBlockLaunchMetric = "launch of block";

}  // namespace gpuprof::events
