#include "analysis/advice/roofline.hpp"

namespace gpuprof::analysis::advice {
namespace {

struct Arithmetic {
  std::string precision;
  double flops;
  // 0 if it is not known.
  double ceiling;
};

std::vector<Arithmetic> arithmetic_of(const Launches& launches, const Ceilings& most) {
  std::vector<Arithmetic> all;
  const auto add = [&](const char* precision, const char* event, double ceiling) {
    if (const std::optional<double> flops = launches.count(event))
      all.push_back({precision, *flops, ceiling});
  };
  add("FP32", "flops_fp32", most.fp32_flops_per_second);
  add("FP64", "flops_fp64", most.fp64_flops_per_second);
  // The compiler also loads constants through half-precision instructions, up to about one in eight.
  constexpr double kMostFlopsOfConstants = 4 * model::kLanes / 8;
  if (launches.count("flops_fp16") > kMostFlopsOfConstants * launches.count("instructions").value_or(0))
    add("FP16", "flops_fp16", 2 * most.fp32_flops_per_second);
  const model::TensorOps ops = model::tensor_ops_of(launches).value_or(model::TensorOps{});
  for (size_t type = 0; type < ops.size(); ++type) {
    if (ops.at(type) > 0)
      all.push_back({std::string(model::kTensorTypes.at(type).label) + " tensor", ops.at(type),
                     most.tensor_ops_per_second.at(type)});
  }
  return all;
}

ByLevel<std::optional<double>> bytes_of(const Launches& launches) {
  constexpr double kWavefrontBytes = 128;
  const auto sum = [&](const char* whole, const char* read, const char* written) {
    const auto first = launches.count(read);
    const auto second = launches.count(written);
    return launches.count(whole) ? launches.count(whole)
           : first && second     ? std::optional(*first + *second)
                                 : std::nullopt;
  };
  std::optional<double> l1 = sum("l1_bytes", "global_load_bytes", "global_store_bytes");
  if (l1) *l1 += kWavefrontBytes * launches.count("shared_wavefronts").value_or(0);
  return {sum("dram_bytes", "dram_read_bytes", "dram_write_bytes"),
          sum("l2_bytes", "l2_read_bytes", "l2_write_bytes"), l1};
}

}  // namespace

Ceilings ceilings_of(const events::Machine& machine) {
  constexpr double kFlopsPerWarpInstruction = 2 * model::kLanes;
  const double cycles_per_second = machine.multiprocessors * machine.clock_ghz * 1e9;
  Ceilings ceilings{
      {1e9 * std::max({machine.dram_read_gb_per_s, machine.dram_write_gb_per_s, machine.dram_copy_gb_per_s}),
       1e9 * machine.l2_read_gb_per_s, 1e9 * std::max(machine.l1_gb_per_s, machine.shared_gb_per_s)},
      kFlopsPerWarpInstruction * machine.fp32_per_cycle * cycles_per_second,
      kFlopsPerWarpInstruction * machine.fp64_per_cycle * cycles_per_second};
  for (size_t type = 0; type < model::kTensorTypes.size(); ++type)
    ceilings.tensor_ops_per_second.at(type) =
        machine.*model::kTensorTypes.at(type).ops_per_cycle * cycles_per_second;
  return ceilings;
}

RooflinePlace place_on_roofline(const Launches& launches, const std::optional<Ceilings>& ceilings,
                                bool is_timed) {
  RooflinePlace place{.bytes = bytes_of(launches)};
  if (const auto read = launches.count("global_read_bytes"); read && !place.bytes.front()) {
    place.bytes.front() = *read + launches.count("global_write_bytes").value_or(0);
    place.has_asked_bytes = true;
  }
  const std::vector<Arithmetic> arithmetic = arithmetic_of(launches, ceilings.value_or(Ceilings()));
  // Its flops would be far too few.
  constexpr double kLeastTensorPercent = 10;
  const bool lacks_tensor_ops =
      !model::tensor_ops_of(launches) &&
      launches.count("sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed") >=
          kLeastTensorPercent;
  if (!arithmetic.empty() && !lacks_tensor_ops) {
    for (const Arithmetic& each : arithmetic) {
      place.flops = place.flops.value_or(0) + each.flops;
      if (each.precision.ends_with("tensor")) place.tensor_ops = place.tensor_ops.value_or(0) + each.flops;
    }
    if (place.flops > 0) place.precision = std::ranges::max(arithmetic, {}, &Arithmetic::flops).precision;
  }
  if (!ceilings || !is_timed || launches.seconds <= 0) return place;

  for (size_t level = place.has_asked_bytes ? 1 : 0; level < kLevelNames.size(); ++level) {
    if (const auto bytes = place.bytes.at(level))
      place.share_of_bandwidth.at(level) = *bytes / ceilings->bytes_per_second.at(level) / launches.seconds;
  }
  if (lacks_tensor_ops ||
      std::ranges::any_of(arithmetic, [](const Arithmetic& each) { return each.ceiling == 0; }))
    return place;
  place.share_of_roof = place.share_of_bandwidth.front();
  if (place.share_of_roof) place.roof = kLevelNames.front();
  for (const auto& [precision, flops, ceiling] : arithmetic) {
    if (const double share = flops / ceiling / launches.seconds; share > place.share_of_roof.value_or(0))
      place.share_of_roof = share, place.roof = precision;
  }
  return place;
}

}  // namespace gpuprof::analysis::advice
