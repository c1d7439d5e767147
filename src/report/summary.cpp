#include "report/summary.hpp"

#include <sstream>

#include "analysis/efficiencies.hpp"
#include "analysis/library_code.hpp"
#include "analysis/runs.hpp"
#include "analysis/threads.hpp"
#include "common/function_names.hpp"
#include "report/advice.hpp"
#include "report/formats/text.hpp"
#include "report/tables/short_names.hpp"
#include "report/tables/waits.hpp"

namespace gpuprof::report {
namespace {

using analysis::Bound;
using analysis::advice::Advice;
using events::Ticks;
using profile::PathId;

constexpr ptrdiff_t kMaxLines = 60;
constexpr size_t kMaxSummaryRows = 6;
constexpr size_t kMaxFindings = 3;
// Of the run, for a row or a finding.
constexpr double kLeastShare = 0.01;

std::string whole_percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

double number_in(const Row& row, std::string_view name) {
  return std::get<double>(
      std::ranges::find(row.fields, name, [](const Field& field) { return field.column.name; })->value);
}

class Summary {
 public:
  Summary(const RunTotals& run, const Advice& advice, const std::string& run_words)
      : run_(run),
        profile_(run.profile),
        advice_(advice),
        run_words_(run_words),
        bounds_(analysis::bounds_of_paths(profile_)),
        efficiencies_(analysis::efficiencies_of(profile_)) {
    if (profile_.causality) rankings_.emplace_back(table_named("critical_path", run), "critical_s");
    rankings_.emplace_back(table_named("host_profile", run), "exclusive_s");
    rankings_.emplace_back(table_named("kernels", run), "total_s");
    if (!profile_.host_lines.empty()) rankings_.emplace_back(table_named("host_lines", run), "exclusive_s");
  }

  // `room` is the most rows of a ranking, and less of it also shortens the rest.
  void write(size_t room, double least_share, const Table& call_tree, const Terminal& terminal) const {
    write_extent(profile_, terminal);
    write_remarks(std::max<size_t>(room / 2, 1), terminal);
    terminal.out << '\n';
    write_verdict(terminal);
    write_efficiencies(terminal);
    write_waits(terminal);
    for (const auto& [table, field] : rankings_) write_ranking(table, field, room, least_share, terminal);
    write_findings(advice_, kLeastShare, kMaxFindings, room > 1 ? Detail::brief : Detail::headline, terminal);
    write_table(call_tree, terminal);
    write_next_steps(terminal);
  }

 private:
  void write_remarks(size_t most, const Terminal& terminal) const {
    for (const auto& [lead, remarks] :
         {std::pair("Incomplete: ", analysis::gaps_of(profile_)), std::pair("Note: ", profile_.notes)}) {
      for (size_t i = 0; i < std::min(remarks.size(), most); ++i) {
        const bool has_more = i + 1 == most && remarks.size() > most;
        terminal.say(lead + cut_to(printable(remarks[i]), 3 * terminal.width / 2 + 60) +
                     (has_more ? fmt::format(" (and {} more, with --all)", remarks.size() - most) : ""));
      }
    }
  }

  void write_verdict(const Terminal& terminal) const {
    if (!profile_.causality)
      return terminal.say(
          "What bounds the run, and who waits for whom, need a whole trace and are not in a profile.");
    const Ticks length = profile_.causality->critical.length;
    const auto ticks = analysis::bounds_of_run(profile_);
    std::vector<size_t> order;
    for (size_t bound = 0; bound < ticks.size(); ++bound) {
      if (ratio(ticks.at(bound), length) >= kLeastShare / 2) order.push_back(bound);
    }
    if (order.empty()) return;
    std::ranges::stable_sort(order, std::greater(), [&](size_t bound) { return ticks.at(bound); });
    std::vector<std::string> parts;
    for (const size_t bound : order)
      parts.push_back(whole_percent(ratio(ticks.at(bound), length).value_or(0)) + " " +
                      kBoundNames.at(bound).label);
    const bool is_short = order.front() == static_cast<size_t>(Bound::start_up) && order.size() > 1;
    terminal.say(
        fmt::format("{} is bound by {}. Its critical path, the chain of work that sets its length, is {}.",
                    is_short ? "Apart from its start-up, the run" : "The run",
                    kBoundNames.at(order[is_short ? 1 : 0]).label, joined(parts, ", ")));
  }

  void write_efficiencies(const Terminal& terminal) const {
    if (const auto& mpi = efficiencies_.mpi; mpi && mpi->ranks > 1)
      terminal.say(fmt::format("MPI efficiency is {}: load balance {}, communication {}.",
                               whole_percent(mpi->parallel), whole_percent(mpi->load_balance),
                               whole_percent(mpi->communication)));
    if (threads_)
      terminal.say(fmt::format(
          "OpenMP efficiency is {} on {} threads: serial code loses {}, imbalance {}, locks {}, overhead {}.",
          whole_percent(threads_->efficiency), threads_->threads, whole_percent(threads_->serial),
          whole_percent(threads_->imbalance), whole_percent(threads_->locks),
          whole_percent(threads_->overhead)));
    if (const auto& gpu = efficiencies_.gpu)
      terminal.say(fmt::format("GPU efficiency is {}: load balance {}, communication {}, orchestration {}.",
                               whole_percent(gpu->parallel), whole_percent(gpu->load_balance),
                               whole_percent(gpu->communication), whole_percent(gpu->orchestration)));
  }

  void write_waits(const Terminal& terminal) const {
    if (!profile_.causality || profile_.causality->causes.empty()) return;
    double all = 0;
    double lengths = 0;
    // NCCL's ranks need not be MPI's.
    const bool has_mpi =
        std::ranges::any_of(profile_.processes, [](const auto& each) { return each.rank.has_value(); });
    for (const profile::Process& process : profile_.processes)
      all += process.caused_wait,
          lengths += process.rank || !has_mpi ? static_cast<double>(process.length) : 0;
    if (all < kLeastShare * lengths) return;
    const auto worst = std::ranges::max_element(profile_.processes, {}, &profile::Process::caused_wait);
    const PathId path = std::ranges::find(profile_.causality->causes, worst - profile_.processes.begin(),
                                          &profile::Cause::process)
                            ->path;
    terminal.say(fmt::format(
        "Ranks wait for each other for {} of their time. {} causes {} of that, most of all {}{}.",
        readable_share(ratio(all, lengths)),
        worst->rank ? fmt::format("Rank {}", *worst->rank)
                    : fmt::format("Process {}", worst - profile_.processes.begin()),
        whole_percent(worst->caused_wait / all), path == profile::kRoot ? "outside every region" : "in ",
        path == profile::kRoot ? "" : short_name_of(path)));
  }

  std::string short_name_of(PathId path) const {
    return cut_to(bare_name(printable(run_.region_of(path).name)), Terminal::kMinWidth);
  }

  void write_ranking(Table table, std::string_view field, size_t room, double least_share,
                     const Terminal& terminal) const {
    const size_t count = table.ranking ? table.ranking->size() : table.size;
    std::vector<size_t> shown;
    for (size_t place = 0; place < count && shown.size() < room; ++place) {
      const size_t index = table.ranking ? table.ranking->at(place) : place;
      const Row row = table.row(index);
      if (!shown.empty() && number_in(row, field) < least_share * run_.seconds(profile_.length)) break;
      // The verdict has the sum of these.
      const bool is_start_up = std::ranges::any_of(row.fields, [](const Field& each) {
        return each.column.name == "bound" && each.value == Cell("start_up");
      });
      if (!is_start_up) shown.push_back(index);
    }
    table.ranking = std::move(shown);
    table.max_ranked = SIZE_MAX;
    table.row = [row_at = std::move(table.row), width = terminal.width](size_t index) {
      Row row = row_at(index);
      std::erase_if(row.fields, [](const Field& each) {
        return each.column.name.starts_with("max_") || each.column.name.ends_with("est_s");
      });
      row.label.name = without_parameters(row.label.name);
      // As many whole callers as fit.
      std::string& callers = row.label.context;
      while (width_of(callers) > width / 3 && callers.rfind(" < ") != std::string::npos)
        callers.resize(callers.rfind(" < "));
      return row;
    };
    write_table(table, terminal);
  }

  // The heaviest on the critical path that a change to the program could shorten, if it is worth asking
  // about.
  std::optional<PathId> heaviest() const {
    const std::vector<Ticks> ticks =
        analysis::charge_to_own_code(profile_, analysis::critical_without_recursion(profile_));
    std::optional<PathId> found;
    for (PathId path = profile::kRoot + 1; path < ticks.size(); ++path) {
      if (is_programs_own(bounds_[path]) && bounds_[path] != Bound::gpu_calls &&
          !is_blocked(profile_.region_of(path)) && !is_spinning(profile_.region_of(path)) &&
          // Julia and R have functions whose names would be wildcards.
          bare_name(profile_.region_of(path).name).find_first_not_of("*?") != std::string::npos &&
          ticks[path] > (found ? ticks[*found] : profile_.length / 20))
        found = path;
    }
    return found;
  }

  void write_next_steps(const Terminal& terminal) const {
    std::vector<std::pair<std::string, const char*>> steps;
    if (const std::optional<PathId> path = heaviest()) {
      const std::string name =
          bounds_[*path] == Bound::communication ? "network" : bare_name(run_.region_of(*path).name);
      steps.emplace_back("gpuprof whatif " + run_words_ + " --faster " + shell_word(name + "=2"),
                         "what that would gain");
    }
    const Ticks in_kernels =
        profile_.causality ? analysis::bounds_of_run(profile_).at(static_cast<size_t>(Bound::kernels)) : 0;
    const bool lacks_regions = 2 * run_.outside.exclusive > profile_.length * profile_.processes.size();
    if (!advice_.missing.empty() && 4 * in_kernels > profile_.length && !analysis::was_counted(profile_)) {
      steps.emplace_back(advice_.missing.front().command, "counters, for advice on kernels");
    } else if (lacks_regions && profile_.creator.starts_with("gpuprof")) {
      steps.emplace_back("gpuprof run --stacks on -- COMMAND", "samples of the host's functions");
    }
    if (analysis::was_counted(profile_))
      steps.emplace_back("gpuprof report " + run_words_ + " --table kernel_counters", "what was counted");
    steps.emplace_back("gpuprof advise " + run_words_, "all findings");
    steps.emplace_back("gpuprof report " + run_words_ + " --all", "every table");
    terminal.title("Next");
    // Unbroken, so that they can be pasted.
    for (const auto& [command, purpose] : steps) {
      const std::string line = "  " + printable(command);
      const std::string comment = std::string("   # ") + purpose;
      terminal.out << line << (width_of(line + comment) <= terminal.width ? comment : "") << '\n';
    }
  }

  const RunTotals& run_;
  const profile::Profile& profile_;
  const Advice& advice_;
  const std::string& run_words_;
  const std::vector<Bound> bounds_;
  const analysis::Efficiencies efficiencies_;
  const std::optional<analysis::ThreadUse> threads_ = analysis::thread_use(profile_);
  // With the field that has each row's seconds.
  std::vector<std::pair<Table, std::string_view>> rankings_;
};

}  // namespace

void write_summary(const RunTotals& run, const Advice& advice, const std::string& run_words,
                   std::optional<double> least_share, const Table& call_tree, const Terminal& terminal) {
  const Summary summary(run, advice, run_words);
  if (least_share) return summary.write(SIZE_MAX, *least_share, call_tree, terminal);
  for (size_t room = kMaxSummaryRows;; --room) {
    std::ostringstream text;
    summary.write(room, kLeastShare, {}, {text, terminal.width});
    if (room == 1 || std::ranges::count(text.view(), '\n') <= kMaxLines)
      return summary.write(room, kLeastShare, call_tree, terminal);
  }
}

// A kernel may take longer than its callers, which then stay for its sake.
Table pruned_call_tree(const RunTotals& run, size_t depth, double least_seconds) {
  Table tree = table_named("call_tree", run);
  std::vector<size_t> kept;
  size_t needs_caller_above = 0;
  for (size_t index = tree.size; index-- > 0;) {
    const Row row = tree.row(index);
    if (row.label.depth >= depth ||
        (number_in(row, "inclusive_s") < least_seconds && row.label.depth >= needs_caller_above))
      continue;
    kept.push_back(index);
    needs_caller_above = row.label.depth;
  }
  std::ranges::reverse(kept);
  tree.ranking = std::move(kept);
  tree.max_ranked = SIZE_MAX;
  return tree;
}

}  // namespace gpuprof::report
