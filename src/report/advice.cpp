#include "report/advice.hpp"

#include <fmt/core.h>

#include <array>
#include <filesystem>
#include <sstream>

#include "common/text.hpp"
#include "report/formats/data.hpp"
#include "report/formats/text.hpp"
#include "report/tables/short_names.hpp"

namespace gpuprof::report {
namespace {

using analysis::advice::Advice;
using analysis::advice::Finding;
using analysis::advice::KernelLimit;

constexpr size_t kMaxAdviceRows = 20;

// Wrapped lines are indented further.
void say_indented(const Terminal& terminal, const std::string& text) {
  constexpr std::string_view kIndent = "  ";
  std::stringstream wrapped;
  Terminal{wrapped, terminal.width - kIndent.size()}.say(text);
  for (std::string line; std::getline(wrapped, line);) terminal.out << kIndent << line << '\n';
}

std::string place_of(const Finding& finding, Detail detail, const Terminal& terminal) {
  const auto form_of = [&](const std::string& name) {
    return printable(detail == Detail::full ? name : without_parameters(name));
  };
  std::map<std::string, size_t> widths;
  for (const std::string& name : finding.subjects) widths[form_of(name)] = terminal.width / 2;
  const std::map<std::string, std::string> names = short_names(widths);
  std::string place;
  for (const std::string& name : finding.subjects)
    place += (place.empty() ? "" : " and ") + names.at(form_of(name));
  if (!finding.caller.empty()) place += " < " + bare_name(printable(finding.caller));
  if (finding.source.line > 0)
    place += fmt::format("  {}:{}", std::filesystem::path(finding.source.file).filename().string(),
                         finding.source.line);
  return place;
}

std::string gain_of(const Finding& finding) {
  std::string gain = finding.is_upper_bound ? "up to " : "about ";
  gain += finding.saved_seconds ? fmt::format("{}, {} of the run", readable_seconds(*finding.saved_seconds),
                                              readable_share(finding.gain))
                                : readable_share(finding.gain) + " of all kernels' time";
  if (finding.kernel_gain) gain += fmt::format(" ({} of this kernel's)", readable_share(finding.kernel_gain));
  return gain;
}

std::string figure(double value) { return fmt::format("{:.{}f}", value, value < 100 ? 2 : 0); }
std::string in_billions(double value) { return figure(value / 1e9); }

Row row_of(const Finding& finding) {
  return Row()
      .add("rule", finding.rule)
      .add("technique", finding.technique)
      .add("subject", joined(finding.subjects, " and "))
      .add("caller", cell_if(!finding.caller.empty(), finding.caller))
      .add("file", cell_if(finding.source.line > 0, finding.source.file))
      .add("line", cell_if(finding.source.line > 0, uint64_t{finding.source.line}))
      .add("evidence", finding.evidence)
      .add("change", finding.change)
      .add("gain", finding.gain)
      .add("saved_s", cell_of(finding.saved_seconds))
      .add("kernel_gain", cell_of(finding.kernel_gain))
      .add("is_upper_bound", finding.is_upper_bound);
}

Row row_of(const analysis::advice::Ceilings& most) {
  return Row()
      .add("dram_bytes_per_second", most.dram_bytes_per_second)
      .add("fp32_flops_per_second", most.fp32_flops_per_second)
      .add("fp64_flops_per_second", most.fp64_flops_per_second);
}

Row row_of(const analysis::advice::Missing& missing) {
  return Row().add("what", missing.what).add("command", missing.command);
}

}  // namespace

Table limits_table(const Advice& advice) {
  Table table =
      ranking_of(
          advice.limits, [](const KernelLimit&) { return 1; },
          [](Row& row, const KernelLimit& limit) {
            row.name({"name", "Kernel"}, {limit.name})
                .show({"share", "Share", percent}, limit.share_of_kernels)
                .show({"busiest_unit", "Busiest unit"}, limit.busiest_unit)
                .show({"utilisation", "Of peak", percent}, cell_of(limit.utilisation))
                .show({"share_of_roof", "Of roof", percent}, cell_of(limit.share_of_roof))
                .show({"dram_utilisation", "DRAM", percent}, cell_of(limit.dram_utilisation))
                .show({"flops_per_byte", "Flop/B", figure}, cell_of(limit.flops_per_byte))
                .show({"dram_bytes_per_second", "GB/s", in_billions}, cell_of(limit.dram_bytes_per_second))
                .show({"flops_per_second", "Gflop/s", in_billions}, cell_of(limit.flops_per_second));
          })
          .titled("Kernels against the GPU's peaks");
  if (const auto& most = advice.ceilings)
    table.notes = {fmt::format("The measured roof is {} GB/s, {} Gflop/s in FP32 and {} in FP64.",
                               in_billions(most->dram_bytes_per_second),
                               in_billions(most->fp32_flops_per_second),
                               in_billions(most->fp64_flops_per_second))};
  if (std::ranges::count(advice.limits, "", &KernelLimit::busiest_unit) > 0)
    table.notes.emplace_back(
        "Kernels without a busiest unit counted themselves. Their bytes are those that threads asked of "
        "global memory, of which caches keep a part from DRAM.");
  return table;
}

void write_findings(const Advice& advice, double least_gain, size_t most, Detail detail,
                    const Terminal& terminal) {
  size_t shown = 0;
  for (const Finding& finding : advice.findings) {
    if (finding.gain < least_gain || shown == most) break;
    const std::string headline =
        fmt::format("{}. {}: {}", ++shown, finding.rule, place_of(finding, detail, terminal));
    if (detail != Detail::full) {
      if (shown == 1) terminal.title("Findings");
      terminal.say(headline + ". It would save " + gain_of(finding) + ".");
      if (detail == Detail::brief) say_indented(terminal, finding.evidence + " " + finding.change);
      continue;
    }
    terminal.title(headline);
    say_indented(terminal, "Gain: " + gain_of(finding));
    say_indented(terminal, "Evidence: " + finding.evidence);
    say_indented(terminal, "Technique: " + finding.technique);
    say_indented(terminal, "Change: " + finding.change);
  }
  if (detail == Detail::full && shown < advice.findings.size())
    terminal.title(fmt::format("Not shown: {} of {} or less; see {}--format json.",
                               counted(advice.findings.size() - shown, "finding"),
                               readable_share(advice.findings[shown].gain),
                               shown < most ? "--above 0 or " : ""));
  const std::string unexamined =
      advice.unexamined.empty() ? "" : "Not examined: " + joined(advice.unexamined, "; ") + ".";
  if (advice.findings.empty() || (shown == 0 && detail != Detail::full)) {
    terminal.title(std::string("No rule found ") + (advice.findings.empty() ? "a fault" : "much to gain") +
                   " in what it examined." + (unexamined.empty() ? "" : " ") + unexamined);
  } else if (!unexamined.empty()) {
    detail == Detail::full ? terminal.title(unexamined) : terminal.say(unexamined);
  }
}

void write_advice(const Advice& advice, double least_gain, const Terminal& terminal) {
  if (advice.run_seconds) {
    const double added = advice.tracing_seconds.value_or(0);
    terminal.say("Findings, by what they would save of a run of " +
                 readable_seconds(*advice.run_seconds - added) +
                 (added >= *advice.run_seconds / 200
                      ? ", which took " + readable_seconds(*advice.run_seconds) + " with tracing."
                      : "."));
  }
  if (!advice.run_seconds && !advice.findings.empty())
    terminal.say("Findings, by what they would save of the kernels' time in a counted run.");
  if (!advice.findings.empty())
    terminal.say("Gains are estimates, and those of different findings do not add up.");
  for (const std::string& note : advice.notes) terminal.say(note);
  write_findings(advice, least_gain, kMaxAdviceRows, Detail::full, terminal);
  write_table(limits_table(advice), terminal);
  if (advice.missing.empty()) return;
  terminal.title("To learn more, record these runs, and give them all to gpuprof advise together.");
  for (const auto& [what, command] : advice.missing) {
    say_indented(terminal, what);
    // Unbroken, so that it can be pasted.
    terminal.out << "      " << command << '\n';
  }
}

void write_advice_json(const Advice& advice, std::ostream& out) {
  const std::array tables = {
      table_of_rows("run", {Row()
                                .add("length_s", cell_of(advice.run_seconds))
                                .add("tracing_s", cell_of(advice.tracing_seconds))}),
      table_of("findings", advice.findings, row_of),
      limits_table(advice).named("kernels"),
      table_of("ceilings",
               advice.ceilings ? std::vector{*advice.ceilings} : std::vector<analysis::advice::Ceilings>(),
               row_of),
      table_of("missing", advice.missing, row_of),
      table_of_texts("unexamined", advice.unexamined),
      table_of_texts("notes", advice.notes)};
  write_json("gpuprof advice", tables, out);
}

}  // namespace gpuprof::report
