// Time by call path and location. GPU work lies under the host path that launched it.
// docs/reports.md defines each measure.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "analysis/flows/delay.hpp"
#include "events/definitions.hpp"
#include "events/measurements.hpp"
#include "profile/causality.hpp"

namespace gpuprof::profile {

using events::elapsed;
using events::Ticks;
using flows::Delay;
using PathId = uint32_t;

inline constexpr PathId kRoot = 0;

// The least and the greatest of some values.
struct Spread {
  uint64_t least = UINT64_MAX;
  uint64_t greatest = 0;

  bool empty() const { return least > greatest; }
  void include(uint64_t value) { include({value, value}); }
  void include(const Spread& other) {
    least = std::min(least, other.least);
    greatest = std::max(greatest, other.greatest);
  }
};

struct Count {
  double inclusive = 0;
  double exclusive = 0;
};

// Of the values of a user's counter or a track.
struct Statistics {
  uint64_t count = 0;
  double least = std::numeric_limits<double>::infinity();
  double greatest = -std::numeric_limits<double>::infinity();
  double mean = 0;
  // Unlike a sum of squares, this keeps its digits when the values are large and close.
  double squared_deviations = 0;

  void include(double value) { include({1, value, value, value, 0}); }
  void include(const Statistics& other);
  double standard_deviation() const;
};

// One counter, over those launches of a kernel that had it.
struct KernelCount {
  Statistics values{};
  // Exact, unlike the mean times the count.
  double sum = 0;
  Ticks ticks = 0;
  // The sum of each value times its kernel's ticks.
  double weighted = 0;
  bool is_additive = false;

  void include(const KernelCount& other);
  // For each launch. That of a ratio is weighted by time.
  double mean() const;
};

struct Geometry {
  uint64_t blocks = 0;
  uint64_t threads_per_block = 0;
  uint64_t registers = 0;
  uint64_t shared_bytes = 0;
  auto operator<=>(const Geometry&) const = default;
};

struct SampledLaunch {
  // Among its kernel's launches in its process, as GPUPROF_KERNELS numbers them.
  uint64_t number = 0;
  Ticks ticks = 0;
};

// The launches of a kernel that had one geometry.
struct LaunchGroup {
  Geometry geometry{};
  uint64_t calls = 0;
  Ticks ticks = 0;
  std::map<std::string, KernelCount> kernel_counts{};
  // A few, from which a later run picks one to count.
  std::vector<SampledLaunch> samples{};

  void include(const LaunchGroup& other);
};

// The work that comes before a kernel on its stream, by a majority vote of its launches.
struct Predecessor {
  // Of its name. A profile of an earlier release has 0.
  uint32_t hash = 0;
  // At least this many more launches follow it than follow any other work.
  uint64_t lead = 0;

  static uint32_t hash_for(std::string_view name);
  void include(const Predecessor& other);
};

struct Energy {
  double joules = 0;
  // The time for which it is known.
  Ticks ticks = 0;
};

// The calls that had one value of a summed text, such as one file.
struct Part {
  uint64_t calls = 0;
  Ticks ticks = 0;
  std::map<std::string, uint64_t> sums{};

  void include(const Part& other);
};

struct Measures {
  uint64_t calls = 0;
  Ticks inclusive = 0;
  Ticks exclusive = 0;
  Spread duration{};
  // Copied, set, sent, read or written.
  uint64_t bytes = 0;
  // Copied from or to memory of the host that is not pinned. Other tools do not record it.
  uint64_t pageable_bytes = 0;
  // By the index in Profile::counters. Those beyond its end were not counted.
  std::vector<Count> counts{};

  // Of the attributes that are declared as summed, by their names. A text's parts are by its values.
  std::map<std::string, uint64_t> sums{};
  std::map<std::string, std::map<std::string, Part>> parts{};

  // Host paths. Each is a part of the exclusive time, but a series of polls has the time between them too.
  Ticks gpu_idle = 0;
  Ticks late_sender = 0;
  Ticks late_receiver = 0;
  Ticks collective_wait = 0;
  // For a GPU or a thread. GPU work has how long it waited for other streams.
  Ticks other_wait = 0;

  // Of a parallel region, the calls of its master.
  uint64_t forks = 0;

  // Kernels.
  Spread blocks{};
  Spread threads_per_block{};
  Spread registers{};
  Spread static_shared_bytes{};
  Spread dynamic_shared_bytes{};
  std::map<std::string, KernelCount> kernel_counts{};
  // In order. A path with very many has only those that came first, and a profile of an earlier release none.
  std::vector<LaunchGroup> geometries{};
  Predecessor predecessor{};
  // Kernels and annotations.
  Energy energy{};

  // All GPU work.
  Ticks host_waited = 0;
  Delay launch_delay{};
  Delay notice_delay{};
  // While kernels ran one at a time for counting.
  Ticks serialised = 0;
  // Work that computes nothing: its time beside a kernel that does, outside the serialised time.
  Ticks overlapped = 0;

  void include(const Measures& other);
  // Null if it is new, and there are `most` already.
  LaunchGroup* group_of(const Geometry& geometry, size_t most = SIZE_MAX);
  Ticks waited_for_ranks() const { return late_sender + late_receiver + collective_wait; }
  // Of a host path.
  Ticks working() const { return elapsed(waited_for_ranks() + other_wait, exclusive); }
};

struct Path {
  // Always a lower id.
  PathId parent = kRoot;
  // An index of Profile::regions.
  uint32_t region = 0;
  bool on_gpu = false;
  // Where GPU work was launched, or a sampled frame made a call, if that is known.
  events::SourceLine launch_line{};
};

struct PathMeasures {
  PathId path = kRoot;
  Measures measures{};
};

struct LocationProfile {
  std::string name;
  // An index of Profile::processes.
  uint32_t process = 0;
  events::LocationKind kind = events::LocationKind::thread;
  uint64_t events = 0;
  // A path may come more than once. The root has the main thread's time, and the GPU idle time, in which no
  // region was open.
  std::vector<PathMeasures> paths{};
  std::map<std::string, Statistics> values{};
  // The thread that made it, by its place among the process's locations, and the region in which it did.
  std::optional<uint32_t> creator{};
  std::string created_in{};
};

// What was counted on one source line of a kernel. A line may come more than once.
struct LineProfile {
  // An index of Profile::regions.
  uint32_t kernel = 0;
  events::SourceLine source{};
  std::map<std::string, double> counts{};
};

// The sampled time of one source line of a function on the host. A line may come more than once.
struct HostLine {
  // An index of Profile::regions.
  uint32_t region = 0;
  events::SourceLine source{};
  Ticks inclusive = 0;
  // Each moment counts in these three for one line: the innermost of the program's own, or else the
  // innermost.
  Ticks exclusive = 0;
  Ticks blocked = 0;
  Ticks gpu_idle = 0;
};

// How a process's stacks were sampled. The period is 0 if they were not.
struct Sampling {
  std::string clock{};
  uint64_t period_ns = 0;
  uint64_t samples = 0;
  uint64_t incomplete = 0;
};

// What was counted on one instruction. Its line has these counts too.
struct InstructionProfile {
  // An index of Profile::lines.
  uint32_t line = 0;
  events::MachineInstruction code{};
  std::string routine{};
  // For each warp, and for each active thread.
  double executions = 0;
  double thread_executions = 0;
  // Sectors of global memory, or wavefronts of shared memory; and the fewest that would do.
  double sectors = 0;
  double ideal_sectors = 0;
  double wavefronts = 0;
  double ideal_wavefronts = 0;
};

struct MultiprocessorLoad {
  uint64_t blocks = 0;
  // While it had any.
  Ticks busy = 0;
};

// The thread blocks of a kernel in one process, summed over the launches that recorded them.
struct BlockProfile {
  // Indexes of Profile::regions and Profile::processes.
  uint32_t kernel = 0;
  uint32_t process = 0;
  uint64_t launches = 0;
  uint64_t blocks = 0;
  // From the first block's start to the last one's end.
  Ticks span = 0;
  // The blocks over the most that ran at once.
  double waves = 0;
  // From when the first multiprocessor has run out of blocks, and the mean one's idle part of that.
  Ticks tail = 0;
  double idle_in_tail = 0;
  // Of single blocks.
  Statistics durations{};
  // By the multiprocessor's number.
  std::vector<MultiprocessorLoad> loads{};
};

struct GpuUse {
  std::string name;
  Ticks busy = 0;
  Ticks idle = 0;
  // The part of the busy time in which a kernel ran, NCCL's apart.
  Ticks computing = 0;
};

// The point-to-point messages to one rank of MPI_COMM_WORLD.
struct Traffic {
  uint32_t receiver = 0;
  uint64_t messages = 0;
  uint64_t bytes = 0;
};

struct Process {
  std::string name;
  std::string host{};
  std::optional<uint64_t> pid{};
  std::optional<uint32_t> rank{};
  // Known only in the profile mode.
  uint32_t ranks_in_job = 0;
  // The time of its first event, and from there to its last.
  Ticks begin = 0;
  Ticks length = 0;
  // It was still running when this was saved.
  bool is_cut_short = false;
  std::map<std::string, std::string> metadata{};
  std::vector<GpuUse> gpus{};
  std::vector<Traffic> sent{};
  // The ticks that ranks waited because of its work.
  double caused_wait = 0;
  Sampling sampling{};
  // The beginning of them, as a shell would take them.
  std::string arguments{};
};

struct Profile {
  std::string creator;
  uint64_t ticks_per_second = 1;
  Ticks length = 0;
  std::vector<std::string> gaps;
  std::vector<std::string> notes;
  // The accumulated metrics that are read at each Enter and Leave.
  std::vector<std::string> counters;
  // If all of it was summed from a trace. So are the waits among the measures.
  std::optional<Causality> causality;
  // Of the event files, if all of it was summed from a trace.
  uint64_t trace_bytes = 0;

  std::vector<events::Region> regions;
  // The first is the root, which has no region.
  std::vector<Path> paths = {Path{}};
  std::vector<Process> processes;
  std::vector<LocationProfile> locations;
  std::vector<LineProfile> lines;
  std::vector<InstructionProfile> instructions;
  std::vector<BlockProfile> blocks;
  std::vector<HostLine> host_lines;

  const events::Region& region_of(PathId path) const { return regions[paths[path].region]; }
  double seconds(double ticks) const { return ticks / static_cast<double>(ticks_per_second); }
  double seconds(Ticks ticks) const { return seconds(static_cast<double>(ticks)); }
};

inline bool is_mpi_call(const events::Region& region) { return region.paradigm == events::Paradigm::mpi; }
inline bool is_communication_kernel(const events::Region& region) {
  return region.paradigm == events::Paradigm::nccl;
}

}  // namespace gpuprof::profile
