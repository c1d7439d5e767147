#include "report/kernel_limits.hpp"

#include "common/text.hpp"
#include "report/tables/declaration.hpp"
#include "report/tables/short_names.hpp"

namespace gpuprof::report {
namespace {

using analysis::advice::Advice;
using analysis::advice::Ceilings;
using analysis::advice::InstructionShare;
using analysis::advice::KernelLimit;
using analysis::advice::kLevelNames;
using analysis::model::kTensorTypes;

std::string figure(double value) { return fmt::format("{:.{}f}", value, value < 100 ? 2 : 0); }
std::string in_billions(double value) { return figure(value / 1e9); }

Cell quotient(std::optional<double> part, std::optional<double> whole) {
  return part && whole > 0 ? Cell(*part / *whole) : Cell();
}
Cell text_or_none(const std::string& text) { return cell_if(!text.empty(), text); }

void describe_limit(Row& row, const KernelLimit& limit) {
  const analysis::advice::RooflinePlace& place = limit.roofline;
  const auto& [dram, l2, l1] = place.bytes;
  row.name({"name", "Kernel"},
           {.name = limit.name,
            .after = limit.has_other_geometries
                         ? fmt::format(" {}x{}", limit.geometry.blocks, limit.geometry.threads_per_block)
                         : ""})
      .show({"share", "Share", percent}, limit.share_of_kernels)
      .show({"busiest_unit", "Busiest unit"}, limit.busiest_unit)
      .show({"utilisation", "Of peak", percent}, cell_of(limit.utilisation))
      .show({"share_of_roof", "Of roof", percent,
             "The least time that DRAM and the arithmetic ceilings allow, over its time"},
            cell_of(place.share_of_roof))
      .show({"flops_per_second", "Gflop/s", in_billions, "Of every precision, tensor cores included"},
            quotient(place.flops, limit.seconds))
      .show({"precision", "Mostly"}, text_or_none(place.precision))
      .show({"dram_bytes_per_second", "GB/s", in_billions, "Of DRAM"},
            place.has_asked_bytes ? Cell() : quotient(dram, limit.seconds))
      .show({"flops_per_byte", "Flop/B", figure, "For each byte of DRAM"}, quotient(place.flops, dram))
      .show({"share_of_l2_roof", "L2", percent, "Of its measured bandwidth"},
            cell_of(place.share_of_bandwidth.at(1)))
      .show({"share_of_l1_roof", "L1", percent, "Of its measured bandwidth, with shared memory"},
            cell_of(place.share_of_bandwidth.at(2)))
      .add("dram_utilisation", cell_of(limit.dram_utilisation))
      .add("tensor_ops_per_second", quotient(place.tensor_ops, limit.seconds))
      .add("l2_bytes_per_second", quotient(l2, limit.seconds))
      .add("l1_bytes_per_second", quotient(l1, limit.seconds))
      .add("flops_per_l2_byte", quotient(place.flops, l2))
      .add("flops_per_l1_byte", quotient(place.flops, l1))
      .add("roof", text_or_none(place.roof))
      .add("blocks", limit.geometry.blocks)
      .add("threads_per_block", limit.geometry.threads_per_block)
      .add("library", text_or_none(limit.library))
      .add("limit", text_or_none(limit.limit))
      .add("occupancy_limit", text_or_none(limit.occupancy_limit))
      .add("verdict", text_or_none(limit.verdict));
}

std::string described(const Ceilings& most) {
  std::vector<std::string> levels;
  for (size_t level = 0; level < kLevelNames.size(); ++level)
    levels.push_back(
        fmt::format("{} {}", kLevelNames.at(level), in_billions(most.bytes_per_second.at(level))));
  std::vector<std::string> pipes = {"FP32 " + in_billions(most.fp32_flops_per_second),
                                    "FP64 " + in_billions(most.fp64_flops_per_second)};
  for (size_t type = 0; type < kTensorTypes.size(); ++type) {
    if (const double rate = most.tensor_ops_per_second.at(type); rate > 0)
      pipes.push_back(fmt::format("{} tensor {}", kTensorTypes.at(type).label, in_billions(rate)));
  }
  return fmt::format("The measured ceilings are, in GB/s: {}; and in Gflop/s: {}.", joined(levels, ", "),
                     joined(pipes, ", "));
}

struct InstructionRow {
  std::string kernel;
  std::string by;
  InstructionShare part;
};

}  // namespace

Table limits_table(const Advice& advice) {
  Table table = ranking_of(
                    advice.limits, [](const KernelLimit&) { return 1; }, describe_limit)
                    .titled("Kernels against the GPU's peaks");
  if (advice.ceilings) table.notes = {described(*advice.ceilings)};
  if (std::ranges::any_of(advice.limits,
                          [](const KernelLimit& limit) { return limit.roofline.has_asked_bytes; }))
    table.notes.emplace_back(
        "Kernels without a busiest unit counted themselves. Their bytes are those that threads asked of "
        "global memory, of which caches keep a part from DRAM.");
  return table;
}

Table ceilings_table(const Advice& advice) {
  return table_of(advice.ceilings ? std::vector{*advice.ceilings} : std::vector<Ceilings>(),
                  [](Row& row, const Ceilings& most) {
                    for (size_t level = 0; level < kLevelNames.size(); ++level)
                      row.add(lower_case(kLevelNames.at(level)) + "_bytes_per_second",
                              most.bytes_per_second.at(level));
                    row.add("fp32_flops_per_second", most.fp32_flops_per_second)
                        .add("fp64_flops_per_second", most.fp64_flops_per_second);
                    for (size_t type = 0; type < kTensorTypes.size(); ++type) {
                      const double rate = most.tensor_ops_per_second.at(type);
                      row.add(fmt::format("tensor_{}_ops_per_second", kTensorTypes.at(type).name),
                              cell_if(rate > 0, rate));
                    }
                  });
}

Table instructions_table(const Advice& advice) {
  constexpr size_t kMaxListed = 20;
  constexpr size_t kMaxShown = 5;
  constexpr size_t kMaxShownKernels = 4;
  constexpr double kMinShown = 0.03;
  constexpr size_t kMaxNameInTitle = 80;
  std::vector<InstructionRow> rows;
  std::vector<size_t> shown;
  std::map<std::string, size_t> widths;
  for (const auto& [name, share, are_its_limit, mix] : advice.instructions) {
    const bool is_shown = are_its_limit && share >= kMinShown && widths.size() < kMaxShownKernels;
    if (is_shown) widths[printable(name)] = kMaxNameInTitle;
    for (const auto& [by, parts] :
         {std::pair("kind", &mix.kinds), {"routine", &mix.routines}, {"line", &mix.lines}}) {
      for (size_t i = 0; i < std::min(parts->size(), kMaxListed); ++i) {
        if (is_shown && i < kMaxShown && (*parts)[i].share >= kMinShown) shown.push_back(rows.size());
        rows.push_back({name, by, (*parts)[i]});
      }
    }
  }
  Table table =
      table_of(std::move(rows), [names = short_names(widths)](Row& row, const InstructionRow& each) {
        const auto& [name, source, share] = each.part;
        if (const auto found = names.find(printable(each.kernel)); found != names.end())
          row.title = "Where the instructions of " + found->second + " go";
        row.add("kernel", each.kernel)
            .show({"share", "Share", percent}, share)
            .show({"by", "By"}, each.by)
            .show({"place", "Mostly at"}, text_or_none(place_text(source)))
            .name({"name", "What"}, {.name = name, .is_plain = true})
            .add("file", cell_if(source.line > 0, source.file))
            .add("line", cell_if(source.line > 0, uint64_t{source.line}));
      });
  table.ranking = std::move(shown);
  return table;
}

}  // namespace gpuprof::report
