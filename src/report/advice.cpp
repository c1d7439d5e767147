#include "report/advice.hpp"

#include <fmt/core.h>

#include <array>
#include <filesystem>
#include <sstream>

#include "common/text.hpp"
#include "report/formats/short_names.hpp"
#include "report/tables/table.hpp"

namespace gpuprof::report {
namespace {

using analysis::advice::Advice;
using analysis::advice::Finding;
using analysis::advice::KernelLimit;

constexpr size_t kMaxAdviceRows = 20;

// Wrapped lines are indented further.
void say_indented(const Page& page, const std::string& text) {
  constexpr std::string_view kIndent = "  ";
  std::stringstream wrapped;
  Page{wrapped, page.width - kIndent.size()}.say(text);
  for (std::string line; std::getline(wrapped, line);) page.out << kIndent << line << '\n';
}

std::string place_of(const Finding& finding, const Page& page) {
  std::map<std::string, size_t> widths;
  for (const std::string& name : finding.subjects) widths[printable(name)] = page.width / 2;
  const std::map<std::string, std::string> names = short_names(widths);
  std::string place;
  for (const std::string& name : finding.subjects)
    place += (place.empty() ? "" : " and ") + names.at(printable(name));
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

void write_findings(const Advice& advice, double least_gain, const Page& page) {
  size_t shown = 0;
  for (const Finding& finding : advice.findings) {
    if (finding.gain < least_gain || shown == kMaxAdviceRows) break;
    page.title(fmt::format("{}. {}: {}", ++shown, finding.rule, place_of(finding, page)));
    say_indented(page, "Gain: " + gain_of(finding));
    say_indented(page, "Evidence: " + finding.evidence);
    say_indented(page, "Technique: " + finding.technique);
    say_indented(page, "Change: " + finding.change);
  }
  if (advice.findings.empty()) page.title("No rule found anything in what was measured.");
  if (shown < advice.findings.size())
    page.title(fmt::format("Not shown: {} of {} or less; see {}--format json.",
                           counted(advice.findings.size() - shown, "finding"),
                           readable_share(advice.findings[shown].gain),
                           shown < kMaxAdviceRows ? "--above 0 or " : ""));
}

std::string figure(std::optional<double> value, double unit = 1) {
  return value ? fmt::format("{:.{}f}", *value / unit, *value / unit < 100 ? 2 : 0) : "-";
}

void write_limits(const Advice& advice, const Page& page) {
  if (advice.limits.empty()) return;
  Table table({"Share", "Busiest unit", "Of peak", "Of roof", "DRAM", "Flop/B", "GB/s", "Gflop/s", "Kernel"});
  for (const KernelLimit& limit :
       std::span(advice.limits).first(std::min(kMaxAdviceRows, advice.limits.size()))) {
    table.add({readable_share(limit.share_of_kernels), limit.busiest_unit, readable_share(limit.utilisation),
               readable_share(limit.share_of_roof), readable_share(limit.dram_utilisation),
               figure(limit.flops_per_byte), figure(limit.dram_bytes_per_second, 1e9),
               figure(limit.flops_per_second, 1e9), limit.name});
  }
  page.title("Kernels against the GPU's peaks");
  table.write(page);
  if (const auto& most = advice.ceilings)
    page.say(fmt::format("The measured roof is {} GB/s, {} Gflop/s in FP32 and {} in FP64.",
                         figure(most->dram_bytes_per_second, 1e9), figure(most->fp32_flops_per_second, 1e9),
                         figure(most->fp64_flops_per_second, 1e9)));
}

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

Row row_of(const KernelLimit& limit) {
  return Row()
      .add("name", limit.name)
      .add("share", limit.share_of_kernels)
      .add("busiest_unit", limit.busiest_unit)
      .add("utilisation", limit.utilisation)
      .add("dram_utilisation", limit.dram_utilisation)
      .add("flops_per_byte", cell_of(limit.flops_per_byte))
      .add("flops_per_second", cell_of(limit.flops_per_second))
      .add("dram_bytes_per_second", cell_of(limit.dram_bytes_per_second))
      .add("share_of_roof", cell_of(limit.share_of_roof));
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

Row row_of(const std::string& note) { return Row().add("text", note); }

template <class T>
Sheet sheet_of_items(const char* name, const std::vector<T>& items) {
  return {name, items.size(), [&items](size_t i) { return row_of(items.at(i)); }};
}

}  // namespace

void write_advice(const Advice& advice, double least_gain, const Page& page) {
  if (advice.run_seconds)
    page.say("Findings, by what they would save of a run of " + readable_seconds(*advice.run_seconds) + ".");
  if (!advice.run_seconds && !advice.findings.empty())
    page.say("Findings, by what they would save of the kernels' time in a counted run.");
  if (!advice.findings.empty())
    page.say("Gains are estimates, and those of different findings do not add up.");
  for (const std::string& note : advice.notes) page.say(note);
  write_findings(advice, least_gain, page);
  write_limits(advice, page);
  if (advice.missing.empty()) return;
  page.title("To learn more, record these runs, and give them all to gpuprof advise together.");
  for (const auto& [what, command] : advice.missing) {
    say_indented(page, what);
    // Unbroken, so that it can be pasted.
    page.out << "      " << command << '\n';
  }
}

void write_advice_json(const Advice& advice, std::ostream& out) {
  const std::array sheets = {
      Sheet{"run", 1, [&](size_t) { return Row().add("length_s", cell_of(advice.run_seconds)); }},
      sheet_of_items("findings", advice.findings),
      sheet_of_items("kernels", advice.limits),
      Sheet{"ceilings", advice.ceilings ? 1U : 0U, [&](size_t) { return row_of(advice.ceilings.value()); }},
      sheet_of_items("missing", advice.missing),
      sheet_of_items("notes", advice.notes)};
  write_json("gpuprof advice", sheets, out);
}

}  // namespace gpuprof::report
