#include "report/model.hpp"

#include <fmt/format.h>

#include <array>

#include "report/formats/data.hpp"

namespace gpuprof::report {
namespace {

using analysis::model::MemoryTerms;
using analysis::model::Prediction;

struct Term {
  const char* name;
  std::optional<double> value;
  const char* meaning;
};

std::vector<Term> terms_of(const Prediction& p) {
  constexpr std::array kCases = {"too few warps", "memory bound", "compute bound"};
  const auto memory = [&](double MemoryTerms::*term) {
    return p.memory ? std::optional(*p.memory.*term) : std::nullopt;
  };
  return {
      {"Warps_per_block", p.warps_per_block, "threads per block / 32, rounded up"},
      {"N", p.n, "warps on a multiprocessor at once"},
      {"Active_SMs", p.active_sms, "multiprocessors with work"},
      {"Rep", p.rep, "rounds of blocks on each"},
      {"Mem_insts", p.mem_insts, "memory instructions of a thread"},
      {"Weight_uncoal", memory(&MemoryTerms::weight_uncoal), "their uncoalesced share"},
      {"Weight_coal", memory(&MemoryTerms::weight_coal), "their coalesced share"},
      {"Mem_L_uncoal", memory(&MemoryTerms::mem_l_uncoal), "cycles of an uncoalesced access"},
      {"Mem_L_coal", memory(&MemoryTerms::mem_l_coal), "cycles of a coalesced access"},
      {"Mem_L", memory(&MemoryTerms::mem_l), "cycles of the mean access"},
      {"Departure_delay", memory(&MemoryTerms::departure_delay), "cycles between warps' accesses"},
      {"MWP_without_BW", memory(&MemoryTerms::mwp_without_bw), "MWP that latency allows"},
      {"BW_per_warp", memory(&MemoryTerms::bw_per_warp), "GB/s that one warp draws"},
      {"MWP_peak_BW", memory(&MemoryTerms::mwp_peak_bw), "MWP that bandwidth allows"},
      {"MWP", memory(&MemoryTerms::mwp), "warps that access memory at once"},
      {"Comp_cycles", p.comp_cycles, "cycles in which a warp issues"},
      {"Mem_cycles", p.mem_cycles, "cycles in which a warp waits"},
      {"CWP", p.cwp, "warps that compute during a wait"},
      {"Case", static_cast<double>(p.which), kCases.at(static_cast<size_t>(p.which) - 1)},
      {"Exec_cycles", p.exec_cycles, "cycles without barriers"},
      {"CPI", p.cpi, "cycles for a warp's instruction"},
      {"Synch_cycles", p.synch_cycles, "cycles that barriers add"},
      {"Total_cycles", p.total_cycles, "the kernel's cycles"},
      {"Seconds", p.seconds, "the kernel's time"},
  };
}

}  // namespace

void write_model(const Prediction& prediction, const Terminal& terminal) {
  Grid table({"Term", "Value", "Meaning"});
  for (const auto& [name, value, meaning] : terms_of(prediction))
    table.add({name, value ? fmt::format("{:.12g}", *value) : "-", meaning});
  table.write(terminal);
  for (const std::string& warning : prediction.warnings) terminal.title("Warning: " + warning);
}

void write_model_json(const Prediction& prediction, std::ostream& out) {
  Row terms;
  for (const Term& term : terms_of(prediction)) terms.add(term.name, cell_of(term.value));
  write_json("gpuprof model",
             std::array{table_of_rows("terms", {terms}), table_of_texts("warnings", prediction.warnings)},
             out);
}

}  // namespace gpuprof::report
