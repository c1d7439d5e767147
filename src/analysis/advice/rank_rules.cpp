// Rules on the ranks of an MPI job: how evenly they work, how long they wait, and what their messages cost.

#include "analysis/advice/rules.hpp"
#include "analysis/flows/call_kinds.hpp"
#include "analysis/ranks.hpp"
#include "common/text.hpp"

namespace gpuprof::analysis::advice {
namespace {

using Findings = std::vector<Finding>;
using events::Ticks;
using profile::PathId;
using profile::Profile;

bool is_work(Bound bound) { return bound != Bound::communication && is_programs_own(bound); }

// Each rank's work, by call path.
class Loads {
 public:
  explicit Loads(const Timeline& run)
      : profile_(run.profile()), ticks_(profile_.processes.size()), sums_(profile_.paths.size()) {
    for (const profile::LocationProfile& location : profile_.locations) {
      if (!run.totals()[location.process].is_recorded_rank) continue;
      for (const auto& [path, measures] : location.paths) {
        if (is_work(run.site(path).bound) && measures.exclusive > 0)
          ticks_[location.process][path] +=
              profile_.paths[path].on_gpu ? measures.exclusive : measures.working();
      }
    }
    std::vector<size_t> ranks(sums_.size());
    for (const auto& paths : ticks_) {
      for (const auto& [path, ticks] : paths) ++ranks[path], sums_[path] += static_cast<double>(ticks);
    }
    ranks_ = static_cast<double>(run.ranks());
    // Ranks may do the same amount of work under different names, so paths that not all have count as one.
    for (PathId path = 0; path < sums_.size(); ++path) is_shared_.push_back(ranks[path] == run.ranks());
    for (const auto& paths : ticks_) {
      std::array<double, 2>& own = unshared_.emplace_back();
      for (const auto& [path, ticks] : paths) {
        if (is_shared_[path]) continue;
        own.at(side_of(path)) += static_cast<double>(ticks);
        all_unshared_.at(side_of(path)) += static_cast<double>(ticks);
      }
    }
  }

  double own(uint32_t process, PathId path) const {
    return ticks_[process].contains(path) ? static_cast<double>(ticks_[process].at(path)) : 0;
  }
  double mean(PathId path) const { return sums_[path] / ranks_; }

  // What brings a rank that has more than the mean down to it.
  double evening_factor(uint32_t process, PathId path) const {
    if (!ticks_[process].contains(path)) return 1;
    const double has = is_shared_[path] ? own(process, path) : unshared_[process].at(side_of(path));
    const double due = is_shared_[path] ? mean(path) : all_unshared_.at(side_of(path)) / ranks_;
    return has > due ? due / has : 1;
  }

  double excess(uint32_t process, PathId path) const {
    return own(process, path) * (1 - evening_factor(process, path));
  }
  double whole_excess(uint32_t process) const {
    double sum = 0;
    for (const auto& [path, ticks] : ticks_[process]) sum += excess(process, path);
    return sum;
  }

  // Adds the work of its callees to a path's.
  template <class Value>
  double with_callees(PathId top, Value value_of) const {
    std::vector<bool> is_inside(sums_.size());
    double sum = 0;
    for (PathId path = top; path < sums_.size(); ++path) {
      is_inside[path] = path == top || is_inside[profile_.paths[path].parent];
      sum += is_inside[path] ? value_of(path) : 0;
    }
    return sum;
  }

  // The path in which a rank is furthest above the mean.
  PathId heaviest_of(uint32_t process) const {
    if (ticks_[process].empty()) return profile::kRoot;
    return std::ranges::max_element(
               ticks_[process], {},
               [&](const auto& entry) { return static_cast<double>(entry.second) - mean(entry.first); })
        ->first;
  }

 private:
  size_t side_of(PathId path) const { return profile_.paths[path].on_gpu ? 1 : 0; }

  const Profile& profile_;
  std::vector<std::map<PathId, Ticks>> ticks_;
  std::vector<double> sums_;
  std::vector<bool> is_shared_;
  // On the host and on the GPU.
  std::vector<std::array<double, 2>> unshared_;
  std::array<double, 2> all_unshared_{};
  double ranks_ = 0;
};

// The mean rank's, without what start-up caused.
double waiting_seconds(const Timeline& run) {
  double ticks = 0;
  for (const profile::Cause& cause : run.profile().causality->causes)
    ticks += is_programs_own(run.site(cause.path).bound) ? cause.ticks() : 0;
  return run.profile().seconds(ticks) / static_cast<double>(run.ranks());
}

// By how much the slowest rank's work exceeds the mean.
double excess_seconds(const Timeline& run, const OverRanks& work) {
  return run.profile().seconds(static_cast<double>(work.greatest) - work.mean());
}

// The innermost path that causes most of the waiting for a process, with its callees. It may be the root.
PathId common_cause(const Timeline& run, uint32_t process) {
  const Profile& profile = run.profile();
  std::vector<double> ticks(profile.paths.size());
  for (const profile::Cause& cause : profile.causality->causes)
    ticks[cause.path] += cause.process == process && is_work(run.site(cause.path).bound) ? cause.ticks() : 0;
  for (PathId path = ticks.size() - 1; path > profile::kRoot; --path)
    ticks[profile.paths[path].parent] += ticks[path];
  PathId path = ticks.size() - 1;
  while (path > profile::kRoot && 2 * ticks[path] <= ticks[profile::kRoot]) --path;
  return path;
}

Findings load_imbalance(const Timeline& run, const Kernels& /*kernels*/) {
  constexpr double kMinShareOfRun = 0.03;
  const Profile& profile = run.profile();
  const OverRanks work = over_ranks(profile, run.totals(), &ProcessTotal::work);
  const double seconds = profile.causality ? waiting_seconds(run) : excess_seconds(run, work);
  if (seconds < kMinShareOfRun * run.length()) return {};
  const auto loads = std::make_shared<const Loads>(run);

  auto process = static_cast<uint32_t>(
      std::ranges::find(profile.processes, work.greatest_rank, &profile::Process::rank) -
      profile.processes.begin());
  PathId path = loads->heaviest_of(process);
  bool has_callees = false;
  std::string evidence =
      fmt::format("The work of rank {} is {} above the mean.", work.greatest_rank, percent(work.imbalance()));
  if (profile.causality) {
    const std::vector<profile::Cause>& causes = profile.causality->causes;
    // By chance one rank always has a little more, also where the ranks are late in turn.
    const double least = kMinShareOfRun / 2 * run.length();
    const bool are_totals_uneven = excess_seconds(run, work) >= least;
    const auto first = std::ranges::find_if(causes, [&](const profile::Cause& cause) {
      const double excess = loads->excess(cause.process, cause.path);
      return is_work(run.site(cause.path).bound) && excess > 0 &&
             (are_totals_uneven || profile.seconds(excess) >= least);
    });
    if (first == causes.end()) return {};
    std::tie(process, path) = std::pair(first->process, first->path);
    double caused = 0;
    for (const profile::Cause& cause : causes)
      caused += cause.process == process && is_programs_own(run.site(cause.path).bound) ? cause.ticks() : 0;
    // No single function matters if the excess is spread over hundreds, as that of Python's imports is.
    constexpr double kLeastOwnShare = 0.2;
    const PathId common =
        first->ticks() < kLeastOwnShare * caused ? common_cause(run, process) : profile::kRoot;
    has_callees = common != profile::kRoot;
    if (has_callees) path = common;
    evidence = fmt::format("Ranks wait for {} of the run, and rank {} causes {} of that.",
                           percent(seconds / run.length()), profile.processes[process].rank.value_or(0),
                           percent(profile.seconds(caused) / static_cast<double>(run.ranks()) / seconds));
  }
  const auto total = [&](auto value_of) {
    return has_callees ? loads->with_callees(path, value_of) : value_of(path);
  };
  evidence += fmt::format(
      " It spends {} here{}, and the mean rank {}.",
      milliseconds(profile.seconds(total([&](PathId each) { return loads->own(process, each); }))),
      has_callees ? " and in the callees" : "",
      milliseconds(profile.seconds(total([&](PathId each) { return loads->mean(each); }))));
  constexpr double kNearlyAll = 0.8;
  if (const double here = total([&](PathId each) { return loads->excess(process, each); }),
      all = loads->whole_excess(process);
      here < kNearlyAll * all)
    evidence += " That is " + percent(here / all) +
                " of what it has above the mean, and the gain needs all of that evened out.";
  Finding finding = bounded_finding(
      run.site(path), seconds, evidence,
      "Give that rank less of this work. If its share is even, look for a slower or shared core or GPU.");
  finding.scenario = [loads](uint32_t its_process, PathId its_path) {
    return loads->evening_factor(its_process, its_path);
  };
  finding.is_upper_bound = false;
  return {finding};
}

// The waiting that uneven totals do not explain.
Findings ranks_in_turn(const Timeline& run, const Kernels& /*kernels*/) {
  constexpr double kMinShareOfRun = 0.05;
  const Profile& profile = run.profile();
  if (!profile.causality) return {};
  const double seconds =
      waiting_seconds(run) - excess_seconds(run, over_ranks(profile, run.totals(), &ProcessTotal::work));
  const profile::PathWait* most = nullptr;
  for (const profile::PathWait& wait : profile.causality->waits) {
    if (is_for_rank(wait.kind) && wait.kind != flows::WaitKind::finalize &&
        (most == nullptr || wait.ticks > most->ticks))
      most = &wait;
  }
  if (most == nullptr || seconds < kMinShareOfRun * run.length()) return {};
  return {bounded_finding(run.site(most->path), seconds,
                          fmt::format("Ranks wait for {} of the run beyond what their total work explains, "
                                      "so different ranks are late at different times. "
                                      "This call has the most: {} of the kind \"{}\".",
                                      percent(seconds / run.length()), counted(most->count, "wait"),
                                      flows::kWaitNames.at(static_cast<size_t>(most->kind)).label),
                          most->kind == flows::WaitKind::late_receiver
                              ? "Post all receives first with MPI_Irecv, send with MPI_Isend, and wait for "
                                "them together after the work that needs neither."
                          : is_collective(most->kind)
                              ? "Even out each step and not only the totals, or meet less often: drop "
                                "barriers, and start reductions early with MPI_Iallreduce."
                              : "Send as soon as the data is ready, and work on what needs no message before "
                                "waiting. Split a chain of ranks into a pipeline "
                                "of smaller pieces.")};
}

// What a call's kind of communication moves, over the whole run.
struct Transfers {
  const char* noun;
  const char* remedy_for_latency;
  uint64_t count = 0;
  uint64_t bytes = 0;
};

Transfers transfers_of(const Timeline& run, const std::vector<PathId>& paths) {
  using enum events::RegionRole;
  const Profile& profile = run.profile();
  const events::Region& region = profile.region_of(paths.front());
  Transfers messages{"message",
                     "Latency sets the cost, so pack the data for each neighbour into one message."};
  for (const profile::Process& process : profile.processes) {
    for (const profile::Traffic& traffic : process.sent)
      messages.count += traffic.messages, messages.bytes += traffic.bytes;
  }
  Transfers accesses{
      "one-sided operation",
      "Latency sets the cost, so put or get more at a time, and flush or unlock once for many operations."};
  for (PathId path = profile::kRoot + 1; path < profile.paths.size(); ++path) {
    const profile::Measures& measures = run.site(path).measures;
    uint64_t bytes = 0;
    for (const auto& key : {events::kBytesPut, events::kBytesGot}) {
      if (const auto sum = measures.sums.find(std::string(key.name())); sum != measures.sums.end())
        bytes += sum->second;
    }
    if (bytes > 0) accesses.count += measures.calls, accesses.bytes += bytes;
  }
  if (accesses.count > 0 && (region.role == one_sided || region.name.starts_with("MPI_Win_")))
    return accesses;
  if (messages.count > 0 && (region.role < barrier || region.role > other_collective)) return messages;
  Transfers calls{"call",
                  "Latency sets the cost, so make fewer calls: reduce several values at once, or test "
                  "convergence less often."};
  for (const PathId path : paths)
    calls.count += run.site(path).measures.calls, calls.bytes += run.site(path).measures.bytes;
  calls.count = std::max<uint64_t>(calls.count, 1);
  return calls;
}

Findings costly_communication(const Timeline& run, const Kernels& /*kernels*/) {
  constexpr double kMinShareOfRun = 0.1;
  constexpr uint64_t kMaxSmallBytes = 16'000;
  const Profile& profile = run.profile();
  if (!profile.causality) return {};
  const std::vector<Ticks>& critical = profile.causality->critical.in_path;
  // A library calls one function of MPI from thousands of call paths.
  struct Function {
    Ticks critical = 0;
    uint64_t calls = 0;
    std::vector<PathId> paths{};
  };
  std::map<uint32_t, Function> functions;
  std::map<PathId, double> cuts;
  double seconds = 0;
  for (PathId path = profile::kRoot + 1; path < critical.size(); ++path) {
    if (run.site(path).bound != Bound::communication) continue;
    cuts[path] = 1;
    seconds += profile.seconds(critical[path]);
    Function& function = functions[profile.paths[path].region];
    function.critical += critical[path];
    function.calls += run.site(path).measures.calls;
    function.paths.push_back(path);
  }
  if (functions.empty() || seconds < kMinShareOfRun * run.length()) return {};
  const Function& most =
      std::ranges::max_element(functions, {}, [](const auto& each) { return each.second.critical; })->second;
  const Site& site = run.site(std::ranges::max(most.paths, {}, [&](PathId path) { return critical[path]; }));
  const Transfers moved = transfers_of(run, most.paths);
  const std::string share = percent(profile.seconds(most.critical) / run.length());
  Finding finding = bounded_finding(
      site, seconds,
      fmt::format("Communication takes {} of the critical path without any waiting, and {}. There are {} of "
                  "{} on average.",
                  percent(seconds / run.length()),
                  most.paths.size() == 1
                      ? "this call " + share
                      : fmt::format("this function {}, in {} call paths", share, most.paths.size()),
                  counted(moved.count, moved.noun), readable_bytes(moved.bytes / moved.count)),
      moved.bytes / moved.count > kMaxSmallBytes
          ? "Send less, or overlap it: start it without blocking, and do the "
            "work that does not need it before waiting."
          : moved.remedy_for_latency);
  constexpr uint64_t kMinPollsPerMessage = 10;
  if (flows::is_poll(flows::kind_of_call(*site.region)) && most.calls > kMinPollsPerMessage * moved.count) {
    finding.evidence += " It is called " + counted(most.calls, "time") + ".";
    finding.change = "Most of these tests find nothing, so do more work between two of them.";
  }
  finding.cuts = std::move(cuts);
  return {finding};
}

constexpr RunRule kRankRules[] = {
    {"load-imbalance", "Load balancing", load_imbalance},
    {"ranks-in-turn", "Less synchronisation", ranks_in_turn},
    {"costly-communication", "Host communication", costly_communication},
};

}  // namespace

std::span<const RunRule> rank_rules() { return kRankRules; }

}  // namespace gpuprof::analysis::advice
