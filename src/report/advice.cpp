#include "report/advice.hpp"

#include <fmt/format.h>

#include <array>
#include <filesystem>
#include <set>
#include <sstream>

#include "common/text.hpp"
#include "report/formats/data.hpp"
#include "report/formats/text.hpp"
#include "report/kernel_limits.hpp"
#include "report/tables/short_names.hpp"

namespace gpuprof::report {
namespace {

using analysis::advice::Advice;
using analysis::advice::Finding;
using analysis::advice::KernelLimit;

constexpr size_t kMaxAdviceRows = 20;
constexpr double kKernelsToRun = 3;

// Wrapped lines are indented further.
void say_indented(const Terminal& terminal, const std::string& text) {
  constexpr std::string_view kIndent = "  ";
  std::stringstream wrapped;
  Terminal{wrapped, terminal.width - kIndent.size()}.say(text);
  for (std::string line; std::getline(wrapped, line);) terminal.out << kIndent << line << '\n';
}

// Forms of the findings' subjects that fit, and that no two subjects share.
class SubjectNames {
 public:
  SubjectNames(const Advice& advice, Detail detail, const Terminal& terminal) {
    std::set<std::string> subjects;
    for (const Finding& finding : advice.findings)
      subjects.insert(finding.subjects.begin(), finding.subjects.end());
    for (const KernelLimit& limit :
         detail == Detail::full ? std::span(advice.limits) : std::span<const KernelLimit>())
      subjects.insert(limit.name);
    std::multiset<std::string> bare;
    for (const std::string& subject : subjects) bare.insert(without_parameters(subject));
    std::map<std::string, size_t> widths;
    for (const std::string& subject : subjects) {
      const bool is_whole = detail == Detail::full || bare.count(without_parameters(subject)) > 1;
      widths[forms_[subject] = printable(is_whole ? subject : without_parameters(subject))] =
          terminal.width / 2;
    }
    const std::map<std::string, std::string> names = short_names(widths);
    for (auto& [subject, form] : forms_) form = names.at(form);
  }

  const std::string& of(const std::string& subject) const { return forms_.at(subject); }

 private:
  std::map<std::string, std::string> forms_;
};

std::string place_of(const Finding& finding, const SubjectNames& names) {
  std::string place;
  for (const std::string& name : finding.subjects) place += (place.empty() ? "" : " and ") + names.of(name);
  if (!finding.caller.empty()) place += " < " + bare_name(printable(finding.caller));
  if (!finding.context.empty()) place += ", " + printable(finding.context);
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

Row row_of(const Finding& finding) {
  return Row()
      .add("rule", finding.rule)
      .add("technique", finding.technique)
      .add("subject", joined(finding.subjects, " and "))
      .add("caller", cell_if(!finding.caller.empty(), finding.caller))
      .add("context", cell_if(!finding.context.empty(), finding.context))
      .add("file", cell_if(finding.source.line > 0, finding.source.file))
      .add("line", cell_if(finding.source.line > 0, uint64_t{finding.source.line}))
      .add("evidence", finding.evidence)
      .add("change", finding.change)
      .add("gain", finding.gain)
      .add("saved_s", cell_of(finding.saved_seconds))
      .add("kernel_gain", cell_of(finding.kernel_gain))
      .add("gain_of_kernels", cell_if(finding.kernel_gain.has_value(), finding.gain_of_kernels))
      .add("is_upper_bound", finding.is_upper_bound);
}

void write_verdicts(const Advice& advice, const Terminal& terminal) {
  constexpr size_t kMaxVerdicts = 8;
  constexpr double kMinShare = 0.02;
  const SubjectNames names(advice, Detail::full, terminal);
  size_t shown = 0;
  for (const KernelLimit& limit : advice.limits) {
    if (limit.verdict.empty() || limit.share_of_kernels < kMinShare || shown == kMaxVerdicts) continue;
    if (shown++ == 0) terminal.title("What limits each kernel");
    say_indented(terminal,
                 names.of(limit.name) +
                     (limit.has_other_geometries ? " in " + analysis::describe(limit.geometry) : "") + ": " +
                     limit.verdict);
  }
}

Row row_of(const analysis::advice::Missing& missing) {
  return Row().add("what", missing.what).add("command", missing.command);
}

bool tracing_adds(const Advice& advice, double share) {
  return advice.run_seconds && advice.tracing_seconds >= share * *advice.run_seconds;
}

std::string title_with_length(const Advice& advice) {
  const double seconds = advice.run_seconds.value_or(0);
  return "Findings, by what they would save of a run of " +
         readable_seconds(seconds - advice.tracing_seconds.value_or(0)) +
         (tracing_adds(advice, 0.005) ? ", which took " + readable_seconds(seconds) + " with tracing" : "");
}

}  // namespace

void write_findings(const Advice& advice, double least_gain, size_t most, Detail detail,
                    const Terminal& terminal) {
  constexpr double kLargeShareOfTracing = 0.05;
  const SubjectNames names(advice, detail, terminal);
  size_t shown = 0;
  double most_hidden = 0;
  for (const Finding& finding : advice.findings) {
    // A short run is mostly start-up, beside which any gain of its kernels looks small.
    const bool matters_to_kernels =
        detail == Detail::full && finding.gain_of_kernels >= kKernelsToRun * least_gain;
    if ((finding.gain < least_gain && !matters_to_kernels) || shown == most) {
      most_hidden = std::max(most_hidden, finding.gain);
      continue;
    }
    const std::string headline = fmt::format("{}. {}: {}", ++shown, finding.rule, place_of(finding, names));
    if (detail != Detail::full) {
      // Their shares would not fit the length at the top of the summary.
      if (shown == 1)
        terminal.title(tracing_adds(advice, kLargeShareOfTracing) ? title_with_length(advice) : "Findings");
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
                               readable_share(most_hidden), shown < most ? "--above 0 or " : ""));
  const std::string unexamined =
      advice.unexamined.empty() ? "" : "Not examined: " + joined(advice.unexamined, "; ") + ".";
  if (advice.findings.empty() || (shown == 0 && detail != Detail::full)) {
    terminal.title(std::string("No rule found ") + (advice.findings.empty() ? "a fault" : "much to gain") +
                   " in what it examined." + (unexamined.empty() ? "" : " ") + unexamined);
  } else if (!unexamined.empty()) {
    detail == Detail::full ? terminal.title(unexamined) : terminal.say(unexamined);
  }
}

void write_advice(const Advice& advice, const Table& gains, double least_gain, const Terminal& terminal) {
  if (advice.run_seconds) terminal.say(title_with_length(advice) + ".");
  if (!advice.run_seconds && !advice.findings.empty())
    terminal.say("Findings, by what they would save of the kernels' time in a counted run.");
  if (!advice.findings.empty())
    terminal.say("Gains are estimates, and those of different findings do not add up.");
  for (const std::string& note : advice.notes) terminal.say(note);
  write_findings(advice, least_gain, kMaxAdviceRows, Detail::full, terminal);
  for (const std::string& note : gains.notes) terminal.title(note);
  if (!gains.remark.empty()) terminal.title(gains.remark);
  write_verdicts(advice, terminal);
  write_table(limits_table(advice), terminal);
  write_table(instructions_table(advice), terminal);
  if (advice.missing.empty()) return;
  terminal.title("To learn more, record these runs, and give them all to gpuprof advise together.");
  for (const auto& [what, command] : advice.missing) {
    say_indented(terminal, what);
    // Unbroken, so that it can be pasted.
    terminal.out << "      " << command << '\n';
  }
}

void write_advice_json(const Advice& advice, const Table& gains, std::ostream& out) {
  const std::array tables = {table_of_rows("run", {Row()
                                                       .add("length_s", cell_of(advice.run_seconds))
                                                       .add("tracing_s", cell_of(advice.tracing_seconds))}),
                             table_of("findings", advice.findings, row_of),
                             limits_table(advice).named("kernels"),
                             instructions_table(advice).named("instructions"),
                             ceilings_table(advice).named("ceilings"),
                             gains,
                             table_of("missing", advice.missing, row_of),
                             table_of_texts("unexamined", advice.unexamined),
                             table_of_texts("notes", advice.notes)};
  write_json("gpuprof advice", tables, out);
}

}  // namespace gpuprof::report
