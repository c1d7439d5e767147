// What the events of a trace refer to.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "events/attributes.hpp"

namespace gpuprof::events {

using Ticks = uint64_t;
using LocationId = uint64_t;
using GroupId = uint32_t;
using RegionId = uint32_t;

// Zero if `to` is the earlier.
inline Ticks elapsed(Ticks from, Ticks to) { return to - std::min(from, to); }

struct SourceLine {
  std::string file;
  uint32_t line = 0;
  auto operator<=>(const SourceLine&) const = default;
};

// An annotation is a region that the user named, with our API, TAU's, NVTX or Kokkos. A construct is one of
// OpenMP or OpenACC.
enum class RegionKind { function, api_call, kernel, copy, memset, artificial, annotation, construct };

inline constexpr std::array<std::string_view, 8> kRegionKindNames = {
    "function", "api_call", "kernel", "copy", "memset", "artificial", "annotation", "construct"};

// What a region belongs to, and what it does there. Spools store both.
enum class Paradigm : uint8_t {
  cuda,
  mpi,
  io,
  library,
  compiler,
  user,
  measurement,
  nccl,
  sampling,
  openmp,
  openacc,
  pthread,
  kokkos
};

inline constexpr std::array<std::string_view, 13> kParadigmNames = {
    "cuda", "mpi",      "io",     "library", "compiler", "user",  "measurement",
    "nccl", "sampling", "openmp", "openacc", "pthread",  "kokkos"};

enum class RegionRole : uint8_t {
  function,
  point_to_point,
  barrier,
  one_to_all,
  all_to_one,
  all_to_all,
  other_collective,
  one_sided,
  file_io,
  wrapper,
  phase,
  artificial,
  kernel,
  memset,
  parallel,
  loop,
  sections,
  single,
  critical,
  critical_body,
  ordered,
  ordered_body,
  implicit_barrier,
  task,
  task_wait,
  thread_create,
  thread_wait
};

inline constexpr std::array<std::string_view, 27> kRegionRoleNames = {
    "function",      "point_to_point",   "barrier",          "one_to_all", "all_to_one",
    "all_to_all",    "other_collective", "one_sided",        "file_io",    "wrapper",
    "phase",         "artificial",       "kernel",           "memset",     "parallel",
    "loop",          "sections",         "single",           "critical",   "critical_body",
    "ordered",       "ordered_body",     "implicit_barrier", "task",       "task_wait",
    "thread_create", "thread_wait"};

struct Region {
  std::string name;
  std::string mangled_name;
  RegionKind kind = RegionKind::function;
  SourceLine source{};
  uint32_t last_line = 0;
  // Some of its calls were not recorded, as it is short and frequent.
  bool is_throttled = false;
  Paradigm paradigm = Paradigm::compiler;
  RegionRole role = RegionRole::function;
  // The group of regions that viewers show it in, or "".
  std::string group{};

  // Its kind follows from these.
  static Region of(Paradigm paradigm, RegionRole role, std::string name, std::string mangled_name,
                   SourceLine source = {});
  auto operator<=>(const Region&) const = default;
};

inline bool is_parallel_region(const Region& region) {
  return region.paradigm == Paradigm::openmp && region.role == RegionRole::parallel;
}
// A thread's own time in these is spent waiting for others, or finding that it need not.
inline bool is_team_barrier(const Region& region) {
  using enum RegionRole;
  return region.paradigm == Paradigm::openmp &&
         (region.role == barrier || region.role == implicit_barrier || region.role == task_wait);
}
inline bool is_team_lock(const Region& region) {
  using enum RegionRole;
  return region.paradigm == Paradigm::openmp &&
         (region.role == critical || region.role == ordered || region.role == wrapper);
}

// Before the name of an operation of NCCL, which is a call on the thread that launched its kernel.
inline constexpr std::string_view kNcclPrefix = "NCCL ";

// NCCL's kernels take one of its private types, which differs between its releases.
Paradigm paradigm_of_kernel(std::string_view signature);
// For a region of a stored trace or profile, whose tool may not have said that it is MPI's or NCCL's.
void infer_paradigm(Region& region);

enum class GroupKind { unknown, process, accelerator };

struct LocationGroup {
  std::string name;
  GroupKind kind = GroupKind::unknown;
  std::optional<GroupId> creator{};
  std::map<std::string, std::string> metadata{};
  // The host of a process, or the GPU of a context.
  std::string node{};
  // In MPI_COMM_WORLD.
  std::optional<uint32_t> rank{};
};

enum class LocationKind { unknown, thread, stream, metrics };

inline constexpr std::array<std::string_view, 4> kLocationKindNames = {"unknown", "thread", "stream",
                                                                       "metrics"};

struct Location {
  LocationId id = 0;
  std::string name;
  LocationKind kind = LocationKind::unknown;
  GroupId group = 0;
  uint64_t event_count = 0;
  // The legacy default stream, whose work waits for that of the other streams.
  bool is_null_stream = false;
};

struct Communicator {
  // The location of each rank. Empty for a communicator of the calling location alone.
  std::vector<LocationId> ranks;
  // The ranks of the other side, if it joins two groups.
  std::vector<LocationId> remote_ranks{};
  bool is_self = false;
};

// A process has this item of metadata if its recording ended before it did.
inline constexpr const char* kCutShortProperty = "GPUPROF::CUT_SHORT";

// A sampled process has these: what interrupted it, how often in nanoseconds, the number of its samples, and
// how many of their stacks did not reach their thread's first function.
inline constexpr const char* kSamplingClockProperty = "GPUPROF::SAMPLING_CLOCK";
inline constexpr const char* kSamplingPeriodProperty = "GPUPROF::SAMPLING_PERIOD";
inline constexpr const char* kSamplesProperty = "GPUPROF::SAMPLES";
inline constexpr const char* kIncompleteSamplesProperty = "GPUPROF::INCOMPLETE_SAMPLES";

// It is 1 while kernels run one at a time, and 0 afterwards.
inline constexpr std::string_view kSerialisedMetric = "Kernels serialised for counting";

struct MetricMember {
  std::string name;
  bool accumulates = false;
  std::string description{};
  std::string unit = "#";
  // When a value that does not accumulate holds: until the next one, since the last one, or only at its time.
  enum class Span : uint8_t { next, last, point } span = Span::next;
  bool is_integer = true;
  auto operator<=>(const MetricMember&) const = default;
};

struct Metric {
  std::vector<MetricMember> members;
  // Polled by a Score-P plugin. Those label gauges such as power as accumulated.
  bool from_plugin = false;
  // Written just before an Enter or a Leave.
  bool is_per_region = false;
  enum class Recorder : uint8_t { process, user, cpu, gpu } recorder = Recorder::process;
  bool operator==(const Metric&) const = default;
  std::strong_ordering operator<=>(const Metric&) const = default;
};

struct Definitions {
  std::string creator;
  uint64_t ticks_per_second = 0;
  Ticks begin = 0;
  Ticks length = 0;

  // Whether the trace declares that something was not recorded, in a gap or in a pause.
  bool has_gap = false;
  std::vector<std::string> gaps;
  std::vector<std::string> notes;
  // Whether its kernels are meant to name their launches.
  bool links_launches = false;

  std::vector<Location> locations;
  std::map<GroupId, LocationGroup> groups;
  // By their ids.
  std::vector<Attribute> attributes = standard_attributes();
  std::unordered_map<uint32_t, std::string> strings;
  std::unordered_map<RegionId, Region> regions;
  std::unordered_map<uint32_t, SourceLine> source_lines;
  std::unordered_map<uint32_t, Communicator> communicators;
  std::unordered_map<uint32_t, uint32_t> communicator_of_window;
  // The groups of ranks that one-sided calls name.
  std::unordered_map<uint32_t, std::vector<LocationId>> rank_groups;
  std::unordered_map<uint32_t, Metric> metrics;
  // The rank in MPI_COMM_WORLD of each location that communicators name.
  std::unordered_map<LocationId, uint32_t> world_ranks;

  // The process that a location belongs to: a stream's is the one that made its context.
  GroupId process_of(const Location& location) const {
    const auto group = groups.find(location.group);
    if (group == groups.end() || group->second.kind != GroupKind::accelerator) return location.group;
    return group->second.creator.value_or(location.group);
  }

  // Without a table, the low half of a location's id is its rank, as in Score-P.
  uint32_t world_rank_of(LocationId location) const {
    const auto found = world_ranks.find(location);
    return found != world_ranks.end() ? found->second : static_cast<uint32_t>(location);
  }

  const Region* find_region(RegionId id) const {
    const auto found = regions.find(id);
    return found == regions.end() ? nullptr : &found->second;
  }

  double seconds(Ticks ticks) const {
    return static_cast<double>(ticks) / static_cast<double>(ticks_per_second);
  }
};

// Score-P names it by the number alone, and ViTE aborts on a node called "0".
inline std::string name_of_gpu(uint32_t number) { return "GPU " + std::to_string(number); }
inline std::string name_of_context(uint32_t id) { return "CUDA Context " + std::to_string(id); }

// Score-P files regions that have no source under these.
inline constexpr const char* kKernelFile = "CUDA_KERNEL";
inline constexpr const char* kMemsetFile = "CUDA_MEMSET";
inline constexpr const char* kManagedFile = "CUDA_MANAGED";

// As Score-P names the region that each thread is in while nothing is recorded.
inline constexpr std::string_view kPauseRegion = "MEASUREMENT OFF";

// What CUDA and gpuprof do once, on the program's threads. It is never the program's fault.
inline constexpr std::string_view kCudaStartUpRegion = "CUDA start-up";
inline constexpr std::string_view kModuleLoadingRegion = "CUDA module loading";
inline constexpr std::string_view kSetUpRegion = "gpuprof set-up";
// The loader's frames while it runs the constructors and the destructors of the program's libraries.
inline constexpr std::string_view kLibraryStartUpRegion = "library start-up";
inline constexpr std::string_view kLibraryShutdownRegion = "library shutdown";

// A frame of a stack. Its visits are no calls.
inline bool is_sampled(const Region& region) { return region.paradigm == Paradigm::sampling; }
// The innermost frame of a thread that sleeps in the kernel, and the outermost of a stack that has no root.
inline constexpr std::string_view kBlockedRegion = "(blocked)";
inline constexpr std::string_view kBlockedOnThreadRegion = "(blocked on a thread)";
inline constexpr std::string_view kAsleepRegion = "(asleep)";
inline constexpr std::string_view kBlockedOnOutsideRegion = "(blocked on the outside)";
inline constexpr std::string_view kBlockedOnEitherRegion = "(blocked on the run or the outside)";
inline constexpr std::array kBlockedRegions = {kBlockedRegion, kBlockedOnThreadRegion, kAsleepRegion,
                                               kBlockedOnOutsideRegion, kBlockedOnEitherRegion};
// After the name of a function whose own time is a busy wait for another thread.
inline constexpr std::string_view kSpinningSuffix = " [spinning]";
inline bool is_spinning(const Region& region) {
  return is_sampled(region) && region.name.ends_with(kSpinningSuffix);
}
// Before the name of a Python module whose statements run because it is being imported.
inline constexpr std::string_view kImportPrefix = "import ";
inline constexpr std::string_view kIncompleteRegion = "(incomplete stack)";
inline constexpr std::string_view kSeveralPathsRegion = "(several paths)";
// The recorded calls in which a thread blocks until another signals it.
inline constexpr std::array<std::string_view, 9> kThreadWaitRegions = {"pthread_cond_wait",
                                                                       "pthread_cond_timedwait",
                                                                       "pthread_cond_clockwait",
                                                                       "sem_wait",
                                                                       "sem_timedwait",
                                                                       "sem_clockwait",
                                                                       "futex",
                                                                       "pthread_barrier_wait",
                                                                       "pthread_mutex_lock"};

inline bool waits_for_signal(const Region& region) {
  return region.paradigm == Paradigm::pthread && std::ranges::count(kThreadWaitRegions, region.name) > 0;
}

inline bool is_blocked(const Region& region) {
  return is_sampled(region) ? std::ranges::count(kBlockedRegions, region.name) > 0 : waits_for_signal(region);
}

inline bool is_start_up(const Region& region) {
  return region.name == kCudaStartUpRegion || region.name == kModuleLoadingRegion ||
         region.name == kSetUpRegion || region.name == kLibraryStartUpRegion ||
         region.name == kLibraryShutdownRegion;
}

}  // namespace gpuprof::events
