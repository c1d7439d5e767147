// NCCL's operations, and MPI's windows.

#include "events/attributes.hpp"
#include "report/tables/declaration.hpp"

namespace gpuprof::report {
namespace {

// The calls of one function that had one value of a summed text.
struct NamedUse {
  std::string value{};
  std::string call{};
  profile::Part part{};

  uint64_t sum(events::AttributeKey<> key) const {
    const auto found = part.sums.find(std::string(key.name()));
    return found != part.sums.end() ? found->second : 0;
  }
};

std::vector<NamedUse> uses_of(const RunTotals& run, std::string_view attribute) {
  std::vector<NamedUse> uses;
  for (const analysis::RegionTotal& total : run.regions) {
    const auto parts = total.measures.parts.find(std::string(attribute));
    if (parts == total.measures.parts.end()) continue;
    for (const auto& [value, part] : parts->second)
      uses.push_back({value, run.region(total.region).name, part});
  }
  return uses;
}

Table nccl(const RunTotals& run) {
  const auto times_of = [&run](const NamedUse& use) -> std::optional<flows::NcclTimes> {
    if (!run.profile.causality) return {};
    const auto& all = run.profile.causality->graph->nccl;
    const auto found = all.find({use.value, use.call});
    return found != all.end() ? std::optional(found->second) : std::nullopt;
  };
  std::vector<NamedUse> uses = uses_of(run, events::kCommunicator.name());
  std::erase_if(uses, [](const NamedUse& use) { return use.call.ends_with("init"); });
  return ranking_of(
             uses,
             [&](const NamedUse& use) { return 1 + times_of(use).value_or(flows::NcclTimes()).in_kernels; },
             [&run, times_of](Row& row, const NamedUse& use) {
               const std::optional<flows::NcclTimes> known = times_of(use);
               const flows::NcclTimes times = known.value_or(flows::NcclTimes());
               const double moving = run.seconds(times.in_kernels - times.waiting);
               const uint64_t bytes = use.sum(events::kBytesMoved);
               const std::string operation =
                   use.call.substr(std::min(use.call.size(), events::kNcclPrefix.size()));
               row.show({"time_s", "Time", readable_seconds, "In its kernels, summed over ranks"},
                        cell_if(known.has_value(), run.seconds(times.in_kernels)))
                   .show({"wait_s", "Waiting", readable_seconds, "Until the last rank's kernel had begun"},
                         cell_if(times.matched > 0, run.seconds(times.waiting)))
                   .show({"moving_s", "Moving", readable_seconds, "The rest"},
                         cell_if(times.matched > 0, moving))
                   .show({"calls", "Calls"}, use.part.calls)
                   .add("matched", times.matched)
                   .show({"bytes", "Bytes", readable_size, "Of each rank's larger buffer"}, bytes)
                   .show({"gigabytes_per_second", "GB/s", with_decimals<2>,
                          "Bytes over the time of moving them"},
                         cell_of(times.matched > 0 ? ratio(bytes, 1e9 * moving) : std::nullopt))
                   .show({"operation", "Operation"}, operation)
                   .name({"communicator", "Communicator"}, {.name = use.value, .is_plain = true});
             })
      .titled("NCCL's operations");
}

Table windows(const RunTotals& run) {
  return ranking_of(
             uses_of(run, events::kWindow.name()), [](const NamedUse& use) { return use.part.ticks + 1; },
             [&](Row& row, const NamedUse& use) {
               row.show({"time_s", "Time", readable_seconds, "Inside the calls, summed over ranks"},
                        run.seconds(use.part.ticks))
                   .show({"calls", "Calls"}, use.part.calls)
                   .show({"bytes_put", "Put", readable_size}, use.sum(events::kBytesPut))
                   .show({"bytes_got", "Got", readable_size}, use.sum(events::kBytesGot))
                   .show({"call", "Call"}, use.call)
                   .name({"window", "Window"}, {.name = use.value, .is_plain = true});
             })
      .titled("One-sided MPI, by window");
}

const Declared kTransferTables = {{66, "windows", kInBoth, "Ranks", windows},
                                  {67, "nccl", kInBoth, "Ranks", nccl}};

}  // namespace
}  // namespace gpuprof::report
