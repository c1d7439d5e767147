#include "analysis/counter_kinds.hpp"

#include <algorithm>

#include "common/text.hpp"

namespace gpuprof::analysis {
namespace {

// The first part that a name has decides.
constexpr std::pair<std::string_view, std::string_view> kCounterUnits[] = {{"flops_", "flop"},
                                                                           {"tensor_ops", "op"},
                                                                           {"__ops_", "op"},
                                                                           {"__time_", "ns"},
                                                                           {"conflicts", "conflict"},
                                                                           {"bytes", "byte"},
                                                                           {"wavefronts", "wavefront"},
                                                                           {"sectors", "sector"},
                                                                           {"requests", "request"},
                                                                           {"slice_", "request"},
                                                                           {"cycles", "cycle"},
                                                                           {"inst_", "instruction"},
                                                                           {"instructions", "instruction"},
                                                                           {"fma_", "instruction"},
                                                                           {"integer_ops", "instruction"},
                                                                           {"_loads", "instruction"},
                                                                           {"branches", "instruction"},
                                                                           {"warps", "warp"},
                                                                           {"blocks", "block"},
                                                                           {"ctas", "block"},
                                                                           {"threads", "thread"}};

std::string unit_of_counter(std::string_view name) {
  if (name.starts_with("stall_") || name == "occupancy" ||
      contains_any(name, {".pct", "_hit_rate", "_efficiency", "_activity"}))
    return "percent";
  const auto* known =
      std::ranges::find_if(kCounterUnits, [&](const auto& each) { return contains(name, each.first); });
  if (known == std::end(kCounterUnits) || contains_any(name, {".ratio", ".max_rate"})) return "";
  const bool is_per_cycle = name == "eligible_warps" || contains_any(name, {".per_cycle", ".peak_sustained"});
  return std::string(known->second) + (contains(name, ".per_second") ? "/second"
                                       : is_per_cycle                ? "/cycle"
                                                                     : "");
}

std::string_view group_of_counter(std::string_view name) {
  if (contains(name, "stall")) return "stalls";
  if (starts_with_any(
          name, {"dram", "lts__", "l1", "l2_", "global_", "shared_", "bank_", "fbpa__", "pcie__", "nvl"}) ||
      contains_any(name, {"_mem_", "_slice_", "_op_local_", "_op_global_", "_op_shared_"}))
    return "memory";
  if (starts_with_any(name, {"flops_", "fma_fp", "integer_ops", "tensor_"}) ||
      contains_any(name, {"__ops_", "_pred_on.", "__pipe_"}))
    return "arithmetic";
  if (contains_any(name, {"inst_", "instructions", "branch", "constant_loads", "warp_efficiency"}))
    return "instructions";
  if (contains_any(name, {"occupancy", "warps", "blocks", "ctas", "threads", "_activity", "_active"}))
    return "occupancy";
  return "other";
}

}  // namespace

CounterKind kind_of_counter(std::string_view name) {
  if (name.starts_with("cuda:::")) name.remove_prefix(name.find(":::") + 3);
  return {unit_of_counter(name),
          static_cast<size_t>(std::ranges::find(kCounterGroups, group_of_counter(name)) -
                              kCounterGroups.begin())};
}

}  // namespace gpuprof::analysis
