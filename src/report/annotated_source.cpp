#include "report/annotated_source.hpp"

#include <fmt/format.h>

#include "analysis/source_lines.hpp"
#include "analysis/totals.hpp"
#include "common/kernel_selection.hpp"
#include "common/source_files.hpp"
#include "common/text.hpp"
#include "report/tables/short_names.hpp"

namespace gpuprof::report {
namespace {

using analysis::KernelLines;
using analysis::LineFault;
using analysis::LineMeasures;
using profile::HostLine;
using Cells = std::vector<std::string>;

constexpr size_t kMaxFaults = 5;
constexpr uint32_t kContextLines = 2;
constexpr const char* kUnread = ", which cannot be read here; give its folder with --source";

std::string count_or_blank(double count) { return count > 0 ? fmt::format("{:.0f}", count) : ""; }
std::string share_text(std::optional<double> share) { return share ? readable_share(share) : ""; }

// Probes may count anything by line. These are what the usual columns do not show, if they are few enough.
Cells other_counts(const KernelLines& kernel) {
  constexpr size_t kMaxOthers = 8;
  Cells names;
  for (const auto& [name, total] : kernel.total.counts) {
    if (total > 0 &&
        !contains_any(name, {"executions", "_branch_targets", "global_sectors", "shared_wavefronts"}) &&
        name != "barriers" && name != "bank_conflicts" && name != "instructions")
      names.push_back(name);
  }
  if (names.size() > kMaxOthers)
    std::erase_if(names, [](const std::string& name) {
      return contains_any(name,
                          {"instructions_", "_instructions", "_branches", "_launched", "fma_fp", "_bytes"});
    });
  return names;
}

bool has_only_other_counts(const KernelLines& kernel) {
  return !kernel.total.counts.contains("executions") && !other_counts(kernel).empty();
}

Cells headings_for(const KernelLines& kernel) {
  if (kernel.total.samples() > 0) return {"Samples", "Share", "Main stall"};
  Cells headings = other_counts(kernel);
  if (!has_only_other_counts(kernel))
    headings.insert(headings.begin(),
                    {"Executions", "Active", "Divergent", "Mem eff", "Conflicts", "Barriers"});
  return headings;
}

Cells figures_of(const LineMeasures& line, const KernelLines& kernel) {
  if (const double all = kernel.total.samples(); all > 0)
    return {count_or_blank(line.samples()),
            line.samples() > 0 ? readable_share(ratio(line.samples(), all)) : "", line.main_stall()};
  Cells figures = other_counts(kernel);
  for (std::string& name : figures) name = count_or_blank(line.count(name));
  if (has_only_other_counts(kernel)) return figures;
  figures.insert(figures.begin(),
                 {count_or_blank(line.count("executions")), share_text(line.activity_factor()),
                  share_text(line.branch_divergence()), share_text(line.memory_efficiency()),
                  count_or_blank(line.bank_conflicts()), count_or_blank(line.count("barriers"))});
  return figures;
}

std::string describe(const LineFault& fault, const KernelLines& kernel) {
  const LineMeasures& line = kernel.lines[fault.line];
  switch (fault.kind) {
    case LineFault::Kind::divergence:
      return fmt::format("warps split at {:.0f} branches, {} of those here",
                         line.count("divergent_branch_targets"), readable_share(line.branch_divergence()));
    case LineFault::Kind::uncoalesced:
      return fmt::format("{:.0f} sectors of global memory, where {:.0f} would do",
                         line.count("global_sectors"), line.count("ideal_global_sectors"));
    case LineFault::Kind::bank_conflicts:
      return fmt::format("{:.0f} bank conflicts in shared memory", line.bank_conflicts());
    case LineFault::Kind::stalls:
      break;
  }
  return fmt::format("{} of the samples, mostly {}",
                     readable_share(ratio(line.samples(), kernel.total.samples())), line.main_stall());
}

void write_faults(const KernelLines& kernel, const Terminal& terminal) {
  const std::vector<LineFault> faults = kernel.faults();
  if (!faults.empty()) terminal.title("Worst lines");
  for (const LineFault& fault : std::span(faults).first(std::min(faults.size(), kMaxFaults))) {
    const auto& [file, line] = kernel.lines[fault.line].source;
    terminal.say(fmt::format("  {}:{}  {}", file.substr(file.rfind('/') + 1), line, describe(fault, kernel)));
  }
}

// Gives `show` each counted line of one file and its neighbours, by number and with their text.
template <class Line, class Show>
void for_each_line(std::span<const Line> counted, const std::vector<std::string>& source, Show show) {
  const auto add = [&](uint64_t number, const Line& line) {
    show(number, number <= source.size() ? source[number - 1] : "", line);
  };
  uint64_t next = 1;
  for (size_t i = 0; i < counted.size(); ++i) {
    const uint64_t number = counted[i].source.line;
    for (next = std::max(next, number - std::min<uint64_t>(number, kContextLines));
         next < number && next <= source.size(); ++next)
      add(next, {});
    add(number, counted[i]);
    const uint64_t following = i + 1 < counted.size() ? counted[i + 1].source.line : UINT64_MAX;
    for (next = number + 1; next <= number + kContextLines && next < following && next <= source.size();
         ++next)
      add(next, {});
  }
}

// The lines that have a source, file by file.
std::vector<std::span<const LineMeasures>> files_of(const KernelLines& kernel) {
  std::vector<std::span<const LineMeasures>> files;
  for (const LineMeasures& line : kernel.lines) {
    if (line.source.line == 0) continue;
    if (files.empty() || files.back().front().source.file != line.source.file) files.emplace_back(&line, 0);
    files.back() = {files.back().data(), files.back().size() + 1};
  }
  return files;
}

void write_file(std::span<const LineMeasures> counted, const KernelLines& kernel, const SourceFiles& sources,
                const Terminal& terminal) {
  const std::string& file = counted.front().source.file;
  const std::vector<std::string> source = sources.lines_of(file);
  terminal.title(file + (source.empty() ? kUnread : ""));
  Cells headings = headings_for(kernel);
  headings.insert(headings.end(), {"Line", "Source"});
  Grid table(headings);
  for_each_line(counted, source, [&](uint64_t number, const std::string& text, const LineMeasures& line) {
    Cells figures = figures_of(line, kernel);
    figures.push_back(std::to_string(number));
    table.add(std::move(figures), {.name = text, .is_plain = true});
  });
  table.write(terminal);
}

void write_kernel(const std::string& name, const KernelLines& kernel, const SourceFiles& sources,
                  const Terminal& terminal) {
  terminal.title(name);
  Cells headings = headings_for(kernel);
  headings.emplace_back("");
  Grid totals(headings);
  totals.add(figures_of(kernel.total, kernel), {"in all"});
  std::span<const LineMeasures> rest = kernel.lines;
  for (; !rest.empty() && rest.front().source.line == 0; rest = rest.subspan(1))
    totals.add(figures_of(rest.front(), kernel),
               {.name = "with no source line; build with -lineinfo", .is_plain = true});
  totals.write(terminal);
  write_faults(kernel, terminal);
  for (const std::span<const LineMeasures> file : files_of(kernel))
    write_file(file, kernel, sources, terminal);
}

// The lines of one function in one file.
struct HostSource {
  std::vector<HostLine> lines;
  events::Ticks inclusive = 0;
  events::Ticks exclusive = 0;
};

// Those with the most time of their own first.
std::vector<HostSource> host_sources(const profile::Profile& profile) {
  std::vector<HostSource> sources;
  for (const HostLine& line : analysis::host_lines(profile)) {
    if (sources.empty() || sources.back().lines.front().region != line.region ||
        sources.back().lines.front().source.file != line.source.file)
      sources.emplace_back();
    sources.back().lines.push_back(line);
    sources.back().inclusive += line.inclusive;
    sources.back().exclusive += line.exclusive;
  }
  std::ranges::stable_sort(sources, std::greater(), &HostSource::exclusive);
  return sources;
}

// With their headings.
std::vector<std::pair<std::string, std::string>> figures_of(const HostLine& line,
                                                            const profile::Profile& profile) {
  const auto text = [&](events::Ticks ticks) {
    return ticks > 0 ? readable_seconds(profile.seconds(ticks)) : "";
  };
  std::vector<std::pair<std::string, std::string>> figures = {
      {"Total", text(line.inclusive)}, {"Self", text(line.exclusive)}, {"Blocked", text(line.blocked)}};
  if (std::ranges::any_of(profile.processes, [](const profile::Process& each) { return !each.gpus.empty(); }))
    figures.emplace_back("GPU idle", text(line.gpu_idle));
  return figures;
}

void add_host_rows(const profile::Profile& profile, const SourceFiles& sources, std::vector<Row>& rows) {
  constexpr size_t kMaxFunctions = 20;
  size_t functions = 0;
  std::vector<HostSource> all = host_sources(profile);
  std::stable_partition(all.begin(), all.end(), [](const HostSource& each) {
    return !is_library_file(each.lines.front().source.file);
  });
  for (const HostSource& function : all) {
    const HostLine& first = function.lines.front();
    if (100 * function.inclusive < profile.length || functions == kMaxFunctions) continue;
    const std::vector<std::string> source = sources.lines_of(first.source.file);
    if (source.empty()) continue;
    ++functions;
    for_each_line(std::span(function.lines), source,
                  [&](uint64_t number, const std::string& text, const HostLine& line) {
                    Row& row = rows.emplace_back();
                    row.add("kernel", profile.regions[first.region].name)
                        .add("file", first.source.file)
                        .add("line", number)
                        .add("source", text)
                        .add("waste", ratio(line.inclusive, function.inclusive).value_or(0));
                    for (const auto& [heading, figure] : figures_of(line, profile))
                      row.add("figure:" + heading, figure);
                  });
  }
}

}  // namespace

Table annotated_source_table(const profile::Profile& profile, const SourceFiles& sources) {
  std::vector<Row> rows;
  for (const KernelLines& kernel : analysis::kernel_lines(profile)) {
    const std::vector<LineFault> faults = kernel.faults();
    const Cells headings = headings_for(kernel);
    for (const std::span<const LineMeasures> file : files_of(kernel)) {
      const std::string& path = file.front().source.file;
      for_each_line(
          file, sources.lines_of(path),
          [&](uint64_t number, const std::string& text, const LineMeasures& line) {
            Row& row = rows.emplace_back();
            row.add("kernel", profile.regions[kernel.region].name)
                .add("file", path)
                .add("line", number)
                .add("source", text);
            const auto fault = std::ranges::find(
                faults, &line, [&](const LineFault& each) { return &kernel.lines[each.line]; });
            if (fault != faults.end())
              row.add("fault", describe(*fault, kernel)).add("waste", fault->waste / faults.front().waste);
            const Cells figures = figures_of(line, kernel);
            for (size_t i = 0; i < figures.size(); ++i) row.add("figure:" + headings[i], figures[i]);
          });
    }
  }
  add_host_rows(profile, sources, rows);
  return table_of_rows("source", std::move(rows));
}

void write_annotated_functions(const profile::Profile& profile, const std::string& pattern,
                               const SourceFiles& sources, const Terminal& terminal) {
  const std::vector<HostSource> functions = host_sources(profile);
  if (functions.empty())
    throw std::runtime_error(
        "the run has no sampled source lines; build with -g, and record it with gpuprof run --stacks on");
  std::vector<std::string> names;
  bool has_match = false;
  for (const HostSource& function : functions) {
    const HostLine& first = function.lines.front();
    const events::Region& region = profile.regions[first.region];
    names.push_back(bare_name(printable(region.name)));
    if (!analysis::is_called(region, pattern) && !matches_kernel(pattern, region.name) &&
        !region.name.ends_with("." + pattern))
      continue;
    has_match = true;
    const std::vector<std::string> source = sources.lines_of(first.source.file);
    terminal.title(region.name + " in " + first.source.file + (source.empty() ? kUnread : ""));
    Cells headings;
    for (const auto& [heading, figure] : figures_of(first, profile)) headings.push_back(heading);
    headings.insert(headings.end(), {"Line", "Source"});
    Grid table(headings);
    for_each_line(std::span(function.lines), source,
                  [&](uint64_t number, const std::string& text, const HostLine& line) {
                    Cells figures;
                    for (const auto& [heading, figure] : figures_of(line, profile)) figures.push_back(figure);
                    figures.push_back(std::to_string(number));
                    table.add(std::move(figures), {.name = text, .is_plain = true});
                  });
    table.write(terminal);
  }
  if (has_match) return;
  const std::vector<std::string_view> choices(names.begin(), names.end());
  throw std::runtime_error("no function with sampled lines matches " + pattern + "; did you mean " +
                           std::string(nearest(pattern, choices)) + "?");
}

void write_annotated_source(const profile::Profile& profile, const std::string& pattern,
                            const SourceFiles& sources, const Terminal& terminal) {
  const std::vector<KernelLines> kernels = analysis::kernel_lines(profile);
  if (kernels.empty())
    throw std::runtime_error(
        "the run has no counts by source line; record it with GPUPROF_METRICS=lines or pcsampling");
  std::vector<std::string> names;
  bool has_match = false;
  for (const KernelLines& kernel : kernels) {
    const std::string& name = profile.regions[kernel.region].name;
    names.push_back(bare_name(printable(name)));
    if (!matches_kernel(pattern, name)) continue;
    has_match = true;
    write_kernel(name, kernel, sources, terminal);
  }
  if (has_match) return;
  const std::vector<std::string_view> choices(names.begin(), names.end());
  throw std::runtime_error("no kernel with counts by line matches " + pattern + "; did you mean " +
                           std::string(nearest(pattern, choices)) + "?");
}

}  // namespace gpuprof::report
