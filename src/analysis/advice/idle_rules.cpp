// Rules on what keeps a GPU idle, other than the calls that drive it.

#include <fmt/format.h>

#include "analysis/advice/rules.hpp"
#include "analysis/library_code.hpp"
#include "common/text.hpp"

namespace gpuprof::analysis::advice {
namespace {

using Findings = std::vector<Finding>;
using profile::kRoot;
using profile::PathId;

// The host code of one path, with that of the callees that count for it.
struct HostWork {
  // Seconds in which the GPU is idle: in the path's own code, with the callees, and in those that block.
  double own = 0;
  double all = 0;
  double blocked = 0;
  bool reaches_gpu_or_mpi = false;
  // Whose finding it is part of, if that has one.
  PathId owner = kRoot;
};

double idle_in_own_code(const Timeline& run, const Caller& caller) {
  // What tracing a CUDA call adds to its caller's own time.
  constexpr double kTracingSeconds = 0.5e-6;
  const Site& site = *caller.self;
  if (&site == run.hider_of_start_up() || site.is_in_mpi || !is_programs_own(site.bound)) return 0;
  double idle = run.idle(site);
  for (const Site* call : caller.calls) idle -= kTracingSeconds * call->calls_each();
  return std::max(idle, 0.0);
}

// Samples spread a function's time over all that it calls. So a callee counts for its caller unless it is
// long enough to be named, and a library's is named only if its caller drives the GPU.
std::vector<HostWork> gather_host_work(const Timeline& run, double least) {
  const profile::Profile& profile = run.profile();
  const std::vector<PathId> imports = imports_of_paths(profile);
  std::vector<HostWork> work(profile.paths.size());
  for (PathId path = work.size() - 1; path > kRoot; --path) {
    work[path].reaches_gpu_or_mpi |= !run.callers().contains(path) || run.site(path).is_in_mpi;
    work[profile.paths[path].parent].reaches_gpu_or_mpi |= work[path].reaches_gpu_or_mpi;
  }
  for (auto each = run.callers().rbegin(); each != run.callers().rend(); ++each) {
    const auto& [path, caller] = *each;
    HostWork& its = work[path];
    if (imports[path] != kRoot) continue;
    its.all += its.own = idle_in_own_code(run, caller);
    its.owner = path;
    if (path == kRoot) break;
    const events::Region& region = *caller.self->region;
    if (is_blocked(region) && region.name != events::kAsleepRegion) its.blocked += its.own;
    const PathId parent = profile.paths[path].parent;
    const bool is_top = work[parent].reaches_gpu_or_mpi;
    const bool is_named =
        its.all >= least && (!is_library_function(region) || (is_top && !is_blocked(region)));
    if (is_named || its.reaches_gpu_or_mpi || parent == kRoot || !run.callers().contains(parent) ||
        (is_top && !is_sampled(region)))
      continue;
    its.owner = parent;
    work[parent].all += its.all;
    work[parent].blocked += its.blocked;
  }
  for (HostWork& each : work) each.owner = work[each.owner].owner;
  return work;
}

const char* remedy_for_idle_gpu(const Site& site, bool is_wait) {
  if (site.path == kRoot) return "Build with gpucc, or mark regions, to see which host code this is.";
  if (site.region->name == "dlopen")
    return "It loads a library. Keep that on a local disk, or load it on another thread while the GPU has "
           "work.";
  if (is_wait)
    return "It waits for another thread or process. Shorten that one's work, which the critical path shows, "
           "or launch "
           "the GPU's next work before waiting.";
  return "Move this work to the GPU, or launch the GPU's next work before it so that both run at once.";
}

Findings idle_gpu(const Timeline& run, const Kernels& /*kernels*/) {
  constexpr double kMinShareOfRun = 0.1;
  const double least = kMinShareOfRun * run.length();
  const std::vector<HostWork> work = gather_host_work(run, least);
  std::map<PathId, Cuts> cuts;
  for (PathId path = 0; path < work.size(); ++path) {
    if (const HostWork& its = work[path]; its.own > 0 && work[its.owner].all >= least)
      cuts[its.owner][path] = its.own / run.idle(run.site(path));
  }
  Findings findings;
  for (auto& [path, its_cuts] : cuts) {
    const double idle = work[path].all;
    // A replay cannot cut a wait short.
    const bool is_wait = 2 * work[path].blocked > idle;
    findings.push_back(bounded_finding(
        run.site(path), idle,
        fmt::format("For {} of the run the GPU is idle while the host is here, in no CUDA call.",
                    percent(idle / run.length())),
        remedy_for_idle_gpu(run.site(path), is_wait), is_wait ? Cuts() : std::move(its_cuts)));
  }
  return findings;
}

Findings slow_imports(const Timeline& run, const Kernels& /*kernels*/) {
  constexpr double kMinShareOfRun = 0.1;
  const std::vector<PathId> imports = imports_of_paths(run.profile());
  std::map<PathId, double> idle_in;
  double idle = 0;
  Cuts cuts;
  for (PathId path = 0; path < imports.size(); ++path) {
    const Site& site = run.site(path);
    if (imports[path] == kRoot || run.profile().paths[path].on_gpu || !is_programs_own(site.bound)) continue;
    idle_in[imports[path]] += run.idle(site);
    idle += run.idle(site);
    cuts[path] = 1;
  }
  if (idle_in.empty() || idle < kMinShareOfRun * run.length()) return {};
  const auto& [longest, seconds] =
      *std::ranges::max_element(idle_in, {}, [](auto& each) { return each.second; });
  return {bounded_finding(
      run.site(longest), idle,
      fmt::format(
          "For {} of the run the GPU is idle while Python imports packages, and for {} in this import.",
          percent(idle / run.length()), percent(seconds / run.length())),
      "A process pays this once, so a longer run hides it, and --window leaves it out. To shorten it, "
      "import only what is used, and keep the packages with their .pyc files on a local disk.",
      std::move(cuts))};
}

Findings idle_in_mpi(const Timeline& run, const Kernels& /*kernels*/) {
  constexpr double kMinShareOfRun = 0.05;
  Findings findings;
  for (const auto& [path, caller] : run.callers()) {
    const Site& site = *caller.self;
    if (!site.is_in_mpi || !is_programs_own(site.bound) || run.idle(site) < kMinShareOfRun * run.length())
      continue;
    const double for_others = run.host_seconds(site.measures.waited_for_ranks());
    const bool is_imbalance = 2 * for_others > run.host_seconds(site.measures.exclusive);
    findings.push_back(bounded_finding(
        site, run.idle(site),
        fmt::format("For {} of the run the GPU is idle during this call{}.",
                    percent(run.idle(site) / run.length()),
                    is_imbalance ? ", which mostly waits for other ranks to arrive" : ""),
        is_imbalance
            ? "Even out the ranks' work. gpuprof report names what they wait for."
            : "Launch the work that needs no message, such as a domain's interior, before this call.",
        {{path, 1}}));
  }
  return findings;
}

Findings uneven_gpus(const Timeline& run, const Kernels& /*kernels*/) {
  constexpr double kMinShareOfRun = 0.1;
  std::string busiest;
  double most = 0;
  double mean = 0;
  for (const profile::Process& process : run.profile().processes) {
    for (const profile::GpuUse& gpu : process.gpus) {
      mean += run.gpu_seconds(gpu.busy);
      if (run.profile().seconds(gpu.busy) <= most) continue;
      most = run.profile().seconds(gpu.busy);
      // Score-P gives only the number.
      busiest = (parse_unsigned(gpu.name) ? "GPU " : "") + gpu.name +
                (process.rank ? fmt::format(" of rank {}", *process.rank) : "");
    }
  }
  // With a GPU for each rank, load-imbalance has this, and replays it.
  const bool is_of_ranks = run.profile().causality && run.ranks() > 1 &&
                           std::ranges::all_of(run.profile().processes, [](const profile::Process& each) {
                             return each.gpus.size() < 2;
                           });
  if (is_of_ranks || most - mean < kMinShareOfRun * run.length()) return {};
  Finding finding =
      bounded_finding({}, most - mean,
                      fmt::format("It is busy for {} of the run, and the mean GPU for {}.",
                                  percent(most / run.length()), percent(mean / run.length())),
                      "Share the work evenly among the GPUs, and start all of them before waiting for any.");
  finding.subjects = {busiest};
  return {finding};
}

Findings shared_gpu(const Timeline& run, const Kernels& /*kernels*/) {
  constexpr double kMinShareOfRun = 0.05;
  const auto& causality = run.profile().causality;
  const double seconds = causality ? run.profile().seconds(causality->critical.changeovers) : 0;
  if (seconds < kMinShareOfRun * run.length()) return {};
  Finding finding = bounded_finding({}, seconds,
                                    fmt::format("Several processes take turns on one GPU, and for {} of the "
                                                "run work is ready while the GPU changes over.",
                                                percent(seconds / run.length())),
                                    "Give each process a GPU of its own, or let them run side by side under "
                                    "MPS (nvidia-cuda-mps-control -d).");
  finding.subjects = {"the GPU"};
  return {finding};
}

constexpr RunRule kIdleRules[] = {
    {"idle-gpu", "CPU/GPU work split", idle_gpu},       {"slow-imports", "CPU/GPU work split", slow_imports},
    {"idle-in-mpi", "CPU/GPU work split", idle_in_mpi}, {"uneven-gpus", "Load balancing", uneven_gpus},
    {"shared-gpu", "CPU/GPU work split", shared_gpu},
};

}  // namespace

std::span<const RunRule> idle_rules() { return kIdleRules; }

}  // namespace gpuprof::analysis::advice
