// Rules on OpenMP's threads: how evenly they work, and what keeps them from working.

#include "analysis/advice/rules.hpp"
#include "analysis/threads.hpp"
#include "common/text.hpp"

namespace gpuprof::analysis::advice {
namespace threads {
namespace {

using Findings = std::vector<Finding>;
using profile::PathId;

// Of a region's length.
constexpr double kLeastLoss = 0.05;
// In microseconds. In a shorter region, waiting is mostly that for the other threads to start.
constexpr double kShortRegion = 20;

// A construct is named after the function that it is in, which need not be said twice.
Site site_of(const Timeline& run, PathId path) {
  Site site = run.site(path);
  if (!site.caller.empty() && site.region->name.starts_with(site.caller)) site.caller = {};
  return site;
}

// Each region that had several threads, with the seconds of one process that a number of its ticks stand for.
class Regions {
 public:
  explicit Regions(const Timeline& run)
      : profile_(run.profile()), all(by_region(profile_, parallel_regions(profile_))) {
    std::erase_if(all, [](const ParallelRegion& region) { return region.threads() < 1.5; });
    const std::vector<PathId> enclosing = enclosing_regions(profile_);
    for (PathId path = 1; path < enclosing.size(); ++path) {
      if (enclosing[path] == profile::kRoot) continue;
      const uint32_t region = profile_.paths[enclosing[path]].region;
      if (profile_.region_of(path).role == events::RegionRole::task) with_tasks_.insert(region);
      if (profile_.causality) critical_[region] += profile_.causality->critical.in_path[path];
    }
  }

  double seconds(const ParallelRegion& region, double ticks) const {
    return profile_.seconds(ticks) / static_cast<double>(region.processes);
  }
  // Only the part of a region that lies on the critical path shortens the run.
  double gain(const ParallelRegion& region, double ticks) const {
    if (!profile_.causality) return seconds(region, ticks);
    const auto critical = critical_.find(profile_.paths[region.path].region);
    const double on_path = critical != critical_.end() ? profile_.seconds(critical->second) : 0;
    return std::min(seconds(region, ticks), on_path * ticks / static_cast<double>(region.length));
  }
  bool has_tasks(const ParallelRegion& region) const {
    return with_tasks_.contains(profile_.paths[region.path].region);
  }
  // By how much the thread with the most work outside the region's tasks exceeds the mean, summed over
  // processes.
  double excess_outside_tasks(const ParallelRegion& region) const {
    std::vector<bool> is_outside(profile_.paths.size());
    for (PathId path = 1; path < is_outside.size(); ++path) {
      const events::Region& own = profile_.region_of(path);
      is_outside[path] = profile_.paths[path].region == profile_.paths[region.path].region ||
                         (is_outside[profile_.paths[path].parent] && !profile_.paths[path].on_gpu &&
                          own.role != events::RegionRole::task && !is_team_barrier(own));
    }
    std::map<uint32_t, events::Ticks> most;
    events::Ticks all = 0;
    for (const profile::LocationProfile& location : profile_.locations) {
      events::Ticks own = 0;
      for (const auto& [path, measures] : location.paths) own += is_outside[path] ? measures.exclusive : 0;
      most[location.process] = std::max(most[location.process], own);
      all += own;
    }
    double excess = -region.of_mean_thread(all);
    for (const auto& [process, ticks] : most) excess += static_cast<double>(ticks);
    return excess;
  }
  bool is_short(const ParallelRegion& region) const {
    return 1e6 * profile_.seconds(region.length) < kShortRegion * static_cast<double>(region.forks);
  }

 private:
  const profile::Profile& profile_;
  // By region.
  std::map<uint32_t, events::Ticks> critical_;
  std::set<uint32_t> with_tasks_;

 public:
  std::vector<ParallelRegion> all;
};

std::string remedy_for_imbalance(const Regions& regions, const ParallelRegion& region) {
  // A thread that has a core of its own wakes within microseconds.
  constexpr double kSlowWaking = 50e-6;
  if (region.overhead() >= kLeastLoss * static_cast<double>(region.length) &&
      regions.seconds(region, region.overhead()) * static_cast<double>(region.processes) >=
          kSlowWaking * static_cast<double>(region.forks))
    return "They are also slow to wake, as threads are that share a core. First give each a core of its own: "
           "check the launcher's binding, OMP_NUM_THREADS and OMP_PROC_BIND.";
  if (!regions.has_tasks(region))
    return "Give each thread the same amount of work, or let them take it as they go, with schedule(dynamic) "
           "or schedule(guided). Check too that each thread has a core of its own.";
  const double excess = regions.excess_outside_tasks(region);
  if (2 * excess < region.of_mean_thread(region.imbalance))
    return "Make more and shorter tasks, with fewer dependencies, so that each thread finds one to run.";
  return fmt::format(
      "One thread works {} longer than the mean outside the tasks. Put that work into tasks too, or share "
      "its loops among the threads.",
      milliseconds(regions.seconds(region, excess)));
}

Findings thread_imbalance(const Timeline& run, const Kernels& /*kernels*/) {
  const Regions regions(run);
  Findings findings;
  for (const ParallelRegion& region : regions.all) {
    const double waited = region.of_mean_thread(region.imbalance);
    const double share = waited / static_cast<double>(region.length);
    if (!(share >= kLeastLoss) || regions.is_short(region)) continue;
    const events::Region& barrier = run.profile().region_of(region.worst_barrier);
    const bool is_at_end = barrier.source == run.profile().region_of(region.path).source;
    findings.push_back(bounded_finding(
        site_of(run, region.path), regions.gain(region, waited),
        fmt::format("Its {:.0f} threads wait for each other for {} of its {}, most of all {}.",
                    region.threads(), percent(share),
                    milliseconds(regions.seconds(region, static_cast<double>(region.length))),
                    is_at_end || barrier.source.line == 0 ? "at its end"
                                                          : fmt::format("on line {}", barrier.source.line)),
        remedy_for_imbalance(regions, region)));
  }
  return findings;
}

Findings lock_contention(const Timeline& run, const Kernels& /*kernels*/) {
  const Regions regions(run);
  Findings findings;
  for (const ParallelRegion& region : regions.all) {
    const double waited = region.of_mean_thread(region.locks);
    const double share = waited / static_cast<double>(region.length);
    if (!(share >= kLeastLoss) || region.worst_lock == profile::kRoot) continue;
    findings.push_back(bounded_finding(
        site_of(run, region.worst_lock), regions.gain(region, waited),
        fmt::format(
            "The {:.0f} threads of its region spend {} of their time getting locks, and take this one {}.",
            region.threads(), percent(share), counted(run.site(region.worst_lock).measures.calls, "time")),
        "Hold it for less. Let each thread collect its own result and combine them once, as a reduction "
        "does, or use an atomic update."));
  }
  return findings;
}

Findings short_regions(const Timeline& run, const Kernels& /*kernels*/) {
  const Regions regions(run);
  std::optional<ParallelRegion> worst;
  double worst_gain = 0;
  double gain = 0;
  uint64_t forks = 0;
  size_t count = 0;
  for (const ParallelRegion& region : regions.all) {
    if (!regions.is_short(region)) continue;
    const double lost = regions.gain(
        region, static_cast<double>(region.length) - region.of_mean_thread(region.work + region.locks));
    if (lost > worst_gain) worst = region, worst_gain = lost;
    gain += lost;
    forks += region.forks / region.processes;
    ++count;
  }
  if (!worst) return {};
  return {bounded_finding(
      site_of(run, worst->path), gain,
      fmt::format("{} of under {:.0f} us {} {}, and starting and joining the threads takes {}.{}",
                  count == 1 ? "This region" : counted(count, "region"), kShortRegion,
                  count == 1 ? "runs" : "run", counted(forks, "time"), milliseconds(gain),
                  count == 1 ? "" : " This one loses the most."),
      "Put one parallel region around several loops, with nowait where they are independent, or run small "
      "loops on one thread with an if clause.")};
}

// Nothing that threads could share lies in these: allocating, yielding, loading code and collecting garbage.
bool is_housekeeping(const events::Region& region) {
  static const std::set<std::string_view> kNames = {
      "malloc",        "calloc", "realloc", "free",    "posix_memalign",
      "aligned_alloc", "mmap",   "munmap",  "madvise", "sched_yield",
      "dlopen",        "dlsym",  "fork",    "exit",    "__cxa_finalize"};
  return kNames.contains(region.name) ||
         starts_with_any(region.name, {"operator new", "operator delete", "_dl_", "[ld-linux", "pthread_",
                                       "gc_collect", "R_gc_internal", "PyImport_"});
}

// The loop is their caller's.
bool is_elementary(const events::Region& region) {
  static const std::set<std::string_view> kNames = {
      "memcpy", "memmove", "memset", "memcmp", "exp", "exp2", "expm1",  "log",  "log2", "log10", "log1p",
      "pow",    "sqrt",    "cbrt",   "hypot",  "sin", "cos",  "sincos", "tan",  "asin", "acos",  "atan",
      "atan2",  "sinh",    "cosh",   "tanh",   "erf", "erfc", "fmod",   "cexp", "cabs", "csqrt"};
  // glibc has variants for each processor, such as __sin_fma.
  const std::string_view name = region.name.starts_with("__") ? split(region.name, '_').at(2) : region.name;
  return kNames.contains(name) || (name.ends_with('f') && kNames.contains(name.substr(0, name.size() - 1))) ||
         starts_with_any(name, {"[libm.", "[libc."});
}

// By path, the one whose loops hold its own time. That is the root if there is none.
std::vector<PathId> owners_of_loops(const profile::Profile& profile) {
  std::vector<PathId> owners(profile.paths.size(), profile::kRoot);
  for (PathId path = 1; path < owners.size(); ++path) {
    const PathId parent = profile.paths[path].parent;
    const events::Region& region = profile.region_of(path);
    if (is_housekeeping(region) || (parent != profile::kRoot && owners[parent] == profile::kRoot)) continue;
    owners[path] = is_elementary(region) ? owners[parent] : path;
  }
  return owners;
}

Findings serial_code(const Timeline& run, const Kernels& /*kernels*/) {
  // Of the time in which a process computes.
  constexpr double kLeastSerial = 0.02;
  constexpr size_t kMaxFindings = 3;
  const profile::Profile& profile = run.profile();
  const std::optional<ThreadUse> use = thread_use(profile);
  if (!use) return {};
  const std::vector<PathId> enclosing = enclosing_regions(profile);
  const std::vector<PathId> owners = owners_of_loops(profile);
  // By their owner's region: the paths in which a thread that forks works alone.
  std::map<uint32_t, std::map<PathId, events::Ticks>> serial;
  // A library such as OpenBLAS may share a function among threads of its own.
  std::map<uint32_t, events::Ticks> on_other_threads;
  const auto has_forks = [](const profile::LocationProfile& location) {
    return std::ranges::any_of(location.paths, [](const auto& each) { return each.measures.forks > 0; });
  };
  std::set<uint32_t> processes;
  for (const profile::LocationProfile& location : profile.locations) {
    if (has_forks(location)) processes.insert(location.process);
  }
  for (const profile::LocationProfile& location : profile.locations) {
    const bool forks = has_forks(location);
    for (const auto& [path, measures] : location.paths) {
      if (owners[path] == profile::kRoot || enclosing[path] != profile::kRoot ||
          run.site(path).bound != Bound::host)
        continue;
      const uint32_t region = profile.paths[owners[path]].region;
      if (forks)
        serial[region][path] += measures.working();
      else if (processes.contains(location.process))
        on_other_threads[region] += measures.working();
    }
  }
  const double spared = 1 - 1 / static_cast<double>(use->threads);
  Findings findings;
  for (const auto& [region, paths] : serial) {
    double seconds = 0;
    Cuts cuts;
    for (const auto& [path, ticks] : paths) {
      seconds += profile.seconds(ticks) / static_cast<double>(processes.size());
      cuts[path] = spared;
    }
    const double share = seconds / (use->serial_seconds + use->parallel_seconds);
    const double elsewhere =
        profile.seconds(on_other_threads[region]) / static_cast<double>(processes.size());
    if (share < kLeastSerial || 4 * elsewhere > seconds) continue;
    findings.push_back(bounded_finding(
        run.site(
            owners[std::ranges::max_element(paths, {}, [](const auto& each) { return each.second; })->first]),
        spared * seconds,
        fmt::format(
            "It runs for {} on one thread while {} idle. All serial code is {} of the computing time.",
            milliseconds(seconds),
            use->threads == 2 ? "the other is" : fmt::format("{} are", use->threads - 1),
            percent(use->serial_seconds / (use->serial_seconds + use->parallel_seconds))),
        "Share its loops among the threads too.", std::move(cuts)));
  }
  std::ranges::stable_sort(findings, std::greater(), &Finding::saved_seconds);
  findings.resize(std::min(findings.size(), kMaxFindings));
  return findings;
}

constexpr RunRule kRules[] = {
    {"thread-imbalance", "Load balancing", thread_imbalance},
    {"serial-code", "CPU/GPU work split", serial_code},
    {"lock-contention", "Less synchronisation", lock_contention},
    {"short-parallel-regions", "Less synchronisation", short_regions},
};

}  // namespace
}  // namespace threads

std::span<const RunRule> thread_rules() { return threads::kRules; }

}  // namespace gpuprof::analysis::advice
