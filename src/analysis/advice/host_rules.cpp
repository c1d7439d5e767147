// Rules on how the host drives the GPU: launches, waits and allocation.

#include <fmt/format.h>

#include "analysis/advice/rules.hpp"

namespace gpuprof::analysis::advice {
namespace {

using Findings = std::vector<Finding>;

constexpr double kMinIdleOverKernelTime = 0.25;

bool is_launched_singly(const Site& kernel) {
  return kernel.call != nullptr && !kernel.call->is_named({"GraphLaunch"});
}

struct CallersLaunches {
  Sites kernels{};
  double count = 0;
  // Of the calls that a graph would replace.
  double idle = 0;
  Cuts cuts{};
  double processes = 0;

  void add(const CallersLaunches& more) {
    kernels.insert(kernels.end(), more.kernels.begin(), more.kernels.end());
    count += more.count;
    idle += more.idle;
    cuts.insert(more.cuts.begin(), more.cuts.end());
    processes = std::max(processes, more.processes);
  }
};

CallersLaunches launches_of(const Timeline& run, const Caller& caller) {
  CallersLaunches launches{.processes = caller.self->processes};
  for (const Site* kernel : caller.kernels) {
    if (!is_launched_singly(*kernel)) continue;
    launches.kernels.push_back(kernel);
    launches.count += kernel->calls();
  }
  for (const Site* call : caller.calls) {
    if (call->is_named({"Launch", "EventRecord", "StreamWaitEvent"}) && !call->is_named({"GraphLaunch"})) {
      launches.idle += run.steady_idle(*call);
      launches.cuts[call->path] = run.steady_share(*call);
    }
  }
  return launches;
}

std::optional<Finding> finding_on(const Timeline& run, const CallersLaunches& launches, size_t callers) {
  constexpr const char* kForLoop =
      "Capture many iterations in a CUDA graph (cudaStreamBeginCapture) and replay it. If a launch serves "
      "only as a barrier, loop inside one cooperative kernel with grid.sync().";
  constexpr const char* kForSteps =
      "Capture a whole step in a CUDA graph and replay it (cudaStreamBeginCapture, or torch.cuda.graph in "
      "PyTorch), or fuse its kernels. Either also saves the host's time between the launches, which is not "
      "in this gain.";
  const double work = run.gpu_seconds(launches.kernels);
  if (launches.idle < kMinIdleOverKernelTime * work) return {};
  const Site& most = **std::ranges::max_element(launches.kernels, {}, &Site::calls);
  return bounded_finding(
      most, launches.idle,
      fmt::format(
          "{:.0f} launches{}; this kernel takes {:.1f} us. The kernels fill {} of the run, and for {} the "
          "GPU is idle while the host launches them.",
          launches.count, callers > 1 ? fmt::format(" from {} call paths", callers) : "",
          run.mean_microseconds(most), percent(work / run.length()), percent(launches.idle / run.length())),
      callers > 1 ? kForSteps : kForLoop, launches.cuts);
}

// A framework launches from hundreds of call paths, of which none matters alone.
Findings launch_bound(const Timeline& run, const Kernels& /*kernels*/) {
  constexpr double kMinLaunches = 100;
  constexpr double kMinOwnShare = 0.2;
  constexpr size_t kMinScatteredCallers = 10;
  std::vector<CallersLaunches> all;
  double idle = 0;
  for (const auto& [path, caller] : run.callers()) {
    if (CallersLaunches launches = launches_of(run, caller); launches.count > 0)
      idle += all.emplace_back(std::move(launches)).idle;
  }
  const auto is_minor = [&](const CallersLaunches& each) { return each.idle < kMinOwnShare * idle; };
  const auto minor = static_cast<size_t>(std::ranges::count_if(all, is_minor));
  Findings findings;
  const auto add = [&](const CallersLaunches& launches, size_t callers) {
    if (launches.count < kMinLaunches * std::max(launches.processes, 1.0)) return;
    if (std::optional<Finding> finding = finding_on(run, launches, callers))
      findings.push_back(std::move(*finding));
  };
  CallersLaunches scattered;
  size_t callers = 0;
  for (const CallersLaunches& each : all) {
    if (minor < kMinScatteredCallers || !is_minor(each)) {
      add(each, 1);
    } else if (each.idle >= kMinIdleOverKernelTime * run.gpu_seconds(each.kernels)) {
      scattered.add(each), ++callers;
    }
  }
  add(scattered, callers);
  return findings;
}

// Two loops of one function, each with its own kernel, have the same counts as one loop with both.
bool follows_directly(const Site& first, const Site& second) {
  const auto [hash, lead] = second.measures.predecessor;
  return hash == 0 ||
         (hash == profile::Predecessor::hash_for(first.region->name) && 2 * lead >= second.measures.calls);
}

bool could_fuse(const Site& first, const Site& second) {
  const auto same = [](const profile::Spread& a, const profile::Spread& b) {
    return !a.empty() && a.least == b.least && a.greatest == b.greatest;
  };
  return first.region->name != second.region->name && first.measures.calls == second.measures.calls &&
         first.streams == second.streams && follows_directly(first, second) &&
         same(first.measures.blocks, second.measures.blocks) &&
         same(first.measures.threads_per_block, second.measures.threads_per_block);
}

// The shares of the two kernels' times that go to passing data through DRAM.
std::pair<double, double> passing_shares(const Kernel& writer, const Kernel& reader) {
  constexpr double kMinDramUse = 0.6;
  const auto stored = writer.count(kDramWriteBytes);
  const auto fetched = reader.count(kDramReadBytes);
  const auto share_of = [&](const Kernel& kernel) {
    const double bytes = kernel.count(kDramReadBytes).value_or(0) + kernel.count(kDramWriteBytes).value_or(0);
    const bool is_bound = kernel.utilisation(Unit::dram).value_or(0) >= kMinDramUse;
    return is_bound && stored && fetched && bytes > 0 ? std::min(*stored, *fetched) / bytes : 0;
  };
  return {share_of(writer), share_of(reader)};
}

Findings fusible_kernels(const Timeline& run, const Kernels& kernels) {
  constexpr double kMinLaunches = 100;
  constexpr double kMaxMicroseconds = 20;
  Findings findings;
  for (const auto& [path, caller] : run.callers()) {
    const CallersLaunches launches = launches_of(run, caller);
    for (size_t i = 1; i < caller.kernels.size(); ++i) {
      const Site& first = *caller.kernels[i - 1];
      const Site& second = *caller.kernels[i];
      const auto writer = kernels.find(first.region->name);
      const auto reader = kernels.find(second.region->name);
      if (!could_fuse(first, second) || writer == kernels.end() || reader == kernels.end()) continue;
      if (!writer->second->measured.library.empty() || !reader->second->measured.library.empty()) continue;
      const bool is_short =
          is_launched_singly(second) && second.calls_each() >= kMinLaunches &&
          std::max(run.mean_microseconds(first), run.mean_microseconds(second)) < kMaxMicroseconds;
      const auto [stored, reread] = passing_shares(*writer->second, *reader->second);
      if (!is_short && reread == 0) continue;
      Finding& finding = findings.emplace_back(bounded_finding(
          first,
          (is_short ? launches.idle * second.calls() / launches.count : 0) +
              run.saving_from(stored * run.gpu_seconds(first.measures.inclusive) +
                              reread * run.gpu_seconds(second.measures.inclusive)),
          fmt::format("Both run {} times on the same grid and stream, for {:.1f} us and {:.1f} us.",
                      second.measures.calls, run.mean_microseconds(first), run.mean_microseconds(second)),
          "If the second needs only what the same thread or block wrote in the first, make them one kernel "
          "and keep "
          "that in registers or shared memory."));
      finding.subjects.push_back(second.region->name);
      finding.cuts = {{first.path, stored}, {second.path, reread}};
      for (const auto& [call, share] : is_short ? launches.cuts : Cuts())
        finding.cuts[call] = share * second.calls() / launches.count;
      if (reread > 0)
        finding.evidence +=
            fmt::format(" What the first writes could be {} of the second's DRAM traffic.", percent(reread));
    }
  }
  return findings;
}

Findings needless_waits(const Timeline& run, const Kernels& /*kernels*/) {
  constexpr double kMinWaits = 20;
  // With this many copies to the host for each wait, the waits are for results.
  constexpr double kMaxResultsPerWait = 0.5;
  Findings findings;
  for (const auto& [path, caller] : run.callers()) {
    double results = 0;
    for (const Site* copy : caller.copies) results += copy->is_named({"to host"}) ? copy->calls() : 0;
    for (const Site* wait : caller.calls) {
      if (!wait->is_named({"Synchronize"}) || wait->calls_each() < kMinWaits || wait->is_in_mpi ||
          results >= kMaxResultsPerWait * wait->calls())
        continue;
      // Without the waits the host would run ahead, until either it or the GPU had no time to spare.
      CallersLaunches launches = launches_of(run, caller);
      launches.cuts[wait->path] = 1;
      const double idle = run.idle(*wait) + launches.idle;
      findings.push_back(
          bounded_finding(*wait, std::min(idle, run.host_seconds(wait->measures.inclusive)),
                          fmt::format("{} waits, and {:.0f} copies to the host. Each wait empties the GPU's "
                                      "queue, which leaves it idle for "
                                      "{} of the run.",
                                      wait->measures.calls, results, percent(idle / run.length())),
                          "A stream keeps its work in order, so wait once, after the loop. Order streams "
                          "with cudaStreamWaitEvent. Keep "
                          "the wait if the host or MPI reads the GPU's memory after it.",
                          launches.cuts));
      findings.back().most_seconds = run.profile().seconds(wait->measures.inclusive) / wait->processes;
    }
  }
  return findings;
}

Findings repeated_allocation(const Timeline& run, const Kernels& /*kernels*/) {
  constexpr double kMinCalls = 20;
  double allocations = 0;
  double releases = 0;
  double idle = 0;
  Cuts cuts;
  const Site* worst = nullptr;
  for (const Site* call : run.all(&Caller::calls)) {
    const bool releases_memory = call->is_named({"Free", "HostUnregister"});
    if (!releases_memory && !call->is_named({"Malloc", "MemAlloc", "HostAlloc", "HostRegister"})) continue;
    if (call->calls_each() < kMinCalls || call->is_named({"Async"})) continue;
    (releases_memory ? releases : allocations) += call->calls();
    idle += run.steady_idle(*call);
    cuts[call->path] = run.steady_share(*call);
    if (worst == nullptr || run.steady_idle(*call) > run.steady_idle(*worst)) worst = call;
  }
  if (allocations == 0 || releases == 0) return {};
  Finding finding = bounded_finding(
      *worst, idle,
      fmt::format("{:.0f} allocations and {:.0f} releases keep the GPU idle for {} of the run.", allocations,
                  releases, percent(idle / run.length())),
      "Allocate once and reuse the memory, or take it from a pool with cudaMallocAsync and cudaFreeAsync.",
      cuts);
  finding.is_upper_bound = false;
  return {finding};
}

constexpr RunRule kHostRules[] = {
    {"launch-bound", "CUDA graphs, or inter-block synchronisation", launch_bound},
    {"fusible-kernels", "Kernel fusion", fusible_kernels},
    {"needless-waits", "Less synchronisation", needless_waits},
    {"repeated-allocation", "Host communication", repeated_allocation},
};

}  // namespace

std::span<const RunRule> host_rules() { return kHostRules; }

}  // namespace gpuprof::analysis::advice
