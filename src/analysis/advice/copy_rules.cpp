// Rules on data that moves between the host and the GPU.

#include <fmt/format.h>

#include "analysis/advice/rules.hpp"
#include "common/text.hpp"

namespace gpuprof::analysis::advice {
namespace {

using Findings = std::vector<Finding>;

constexpr uint64_t kSmallCopyBytes = 64'000;
constexpr uint64_t kLargeCopyBytes = 1'000'000;

bool crosses_the_bus(const Site& copy) {
  return copy.is_named({"copy host to device", "copy device to host"});
}

uint64_t mean_bytes(const Site& copy) { return copy.measures.bytes / copy.measures.calls; }

// The part in which no kernel ran.
double exposed_seconds(const Timeline& run, const Site& copy) {
  return run.gpu_seconds(profile::elapsed(copy.measures.overlapped, copy.measures.inclusive));
}

// The GPU's idle time in the calls that issue a copy, which it adds to `cuts`. Copies of both directions and
// of several lines may share one call path.
double cut_calls_of(const Timeline& run, const Site& copy, Cuts& cuts) {
  if (copy.call == nullptr) return 0;
  const double share = std::min(1.0, copy.calls() / copy.call->calls());
  cuts[copy.call->path] += share * run.steady_share(*copy.call);
  return share * run.steady_idle(*copy.call);
}

struct Copies {
  const Site* longest = nullptr;
  uint64_t bytes = 0;
  events::Ticks ticks = 0;
  double seconds = 0;
  double exposed = 0;
  Sites sites{};

  Cuts cut_by(double share) const {
    Cuts cuts;
    for (const Site* site : sites) cuts[site->path] = share;
    return cuts;
  }
};

template <class Wanted>
Copies copies_of(const Timeline& run, Wanted wanted) {
  Copies copies;
  for (const Site* copy : run.all(&Caller::copies)) {
    if (!wanted(*copy)) continue;
    if (copies.longest == nullptr || copy->measures.inclusive > copies.longest->measures.inclusive)
      copies.longest = copy;
    copies.sites.push_back(copy);
    copies.bytes += copy->measures.bytes;
    copies.ticks += copy->measures.inclusive;
    copies.seconds += run.gpu_seconds(copy->measures.inclusive);
    copies.exposed += exposed_seconds(run, *copy);
  }
  return copies;
}

Findings pageable_copies(const Timeline& run, const Kernels& /*kernels*/) {
  // Other tools do not say which memory it is, but an Async copy of pinned memory returns at once.
  constexpr double kMinBlockedShare = 0.8;
  const bool knows_memory = run.profile().creator.starts_with("gpuprof");
  const Copies copies = copies_of(run, [&](const Site& copy) {
    if (!crosses_the_bus(copy) || mean_bytes(copy) <= kSmallCopyBytes) return false;
    if (knows_memory) return 2 * copy.measures.pageable_bytes > copy.measures.bytes;
    return mean_bytes(copy) >= kLargeCopyBytes && copy.call != nullptr && copy.call->is_named({"Async"}) &&
           run.blocked(*copy.call) >= kMinBlockedShare * run.gpu_seconds(copy.measures.inclusive);
  });
  if (copies.exposed == 0) return {};
  const double gb_per_s = static_cast<double>(copies.bytes) / run.profile().seconds(copies.ticks) / 1e9;
  const double share = run.machine() ? 1 - gb_per_s / run.machine()->pinned_copy_gb_per_s : 1;
  Cuts cuts = copies.cut_by(std::max(share, 0.0));
  // The driver passes the bytes through a buffer of its own, and only a large copy is under way meanwhile.
  double staging = 0;
  for (const Site* copy : copies.sites)
    staging += mean_bytes(*copy) < kLargeCopyBytes ? cut_calls_of(run, *copy, cuts) : 0;
  return {bounded_finding(
      *copies.longest, std::max(share, 0.0) * copies.exposed + staging,
      fmt::format("Copies of {} take {} of the run, at {:.3g} GB/s. {} pageable.",
                  readable_bytes(copies.bytes), percent((copies.seconds + staging) / run.length()),
                  gb_per_s * copies.seconds / (copies.seconds + staging),
                  knows_memory ? "The host's memory is" : "Their Async calls block, so the memory is"),
      "Allocate the host's buffers with cudaMallocHost, or pin them with cudaHostRegister. Pinning takes "
      "time too, so "
      "it pays for buffers that are copied more than once.",
      cuts)};
}

Findings missing_overlap(const Timeline& run, const Kernels& /*kernels*/) {
  constexpr double kMaxOverlap = 0.2;
  const Copies copies = copies_of(
      run, [](const Site& copy) { return crosses_the_bus(copy) && mean_bytes(copy) >= kLargeCopyBytes; });
  const double overlapped = copies.seconds - copies.exposed;
  const double kernels = run.gpu_seconds(run.all(&Caller::kernels));
  if (overlapped >= kMaxOverlap * copies.seconds) return {};
  return {bounded_finding(
      *copies.longest, std::min(copies.exposed, kernels - overlapped),
      fmt::format("Copies take {} of the run and kernels {}; {} of the copying is beside a kernel.",
                  percent(copies.seconds / run.length()), percent(kernels / run.length()),
                  percent(overlapped / copies.seconds)),
      "Split the data into chunks, and give each its copies (cudaMemcpyAsync, from pinned memory) and its "
      "kernel on one "
      "of several streams.",
      copies.cut_by(std::min(1.0, (kernels - overlapped) / copies.exposed)))};
}

Findings small_copies(const Timeline& run, const Kernels& /*kernels*/) {
  constexpr double kMinCopies = 100;
  Findings findings;
  for (const Site* copy : run.all(&Caller::copies)) {
    if (!crosses_the_bus(*copy) || copy->calls_each() < kMinCopies || mean_bytes(*copy) > kSmallCopyBytes)
      continue;
    Cuts cuts = {{copy->path, 1}};
    const double cost = exposed_seconds(run, *copy) + cut_calls_of(run, *copy, cuts);
    findings.push_back(
        bounded_finding(*copy, cost,
                        fmt::format("{} copies of {} on average cost {} of the run.", copy->measures.calls,
                                    readable_bytes(mean_bytes(*copy)), percent(cost / run.length())),
                        "Gather them into one copy, pass small inputs as kernel arguments, and fetch a "
                        "result such as a residual only "
                        "every few iterations.",
                        cuts));
  }
  return findings;
}

Findings managed_migration(const Timeline& run, const Kernels& /*kernels*/) {
  const Copies copies = copies_of(run, [](const Site& copy) { return copy.is_named({"copy managed"}); });
  const bool prefetches = std::ranges::any_of(
      run.all(&Caller::calls), [](const Site* call) { return call->is_named({"MemPrefetch"}); });
  if (copies.longest == nullptr || prefetches) return {};
  return {bounded_finding(*copies.longest, copies.seconds,
                          fmt::format("{} of managed memory moves on page faults, which takes {} of the run.",
                                      readable_bytes(copies.bytes), percent(copies.seconds / run.length())),
                          "Move it ahead of its use with cudaMemPrefetchAsync, and keep the host from "
                          "touching it between kernels.")};
}

constexpr RunRule kCopyRules[] = {
    {"pageable-copies", "Host communication", pageable_copies},
    {"missing-overlap", "Host communication", missing_overlap},
    {"small-copies", "Host communication", small_copies},
    {"managed-migration", "Prefetching", managed_migration},
};

}  // namespace

std::span<const RunRule> copy_rules() { return kCopyRules; }

}  // namespace gpuprof::analysis::advice
