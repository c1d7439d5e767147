#include "report/diff.hpp"

#include <fmt/format.h>

#include <cmath>

#include "common/text.hpp"

namespace gpuprof::report {
namespace {

using analysis::Change;
using analysis::Comparison;
using Kind = Change::Kind;

// Those that fail the gate are shown as well.
constexpr size_t kMaxRows = 30;

// The names from `index` outwards. `index` is left at what has not been named.
std::vector<std::string_view> names_from(const Comparison& comparison, std::optional<size_t>& index) {
  std::vector<std::string_view> names;
  for (; index && names.size() < kMaxNamedDepth; index = comparison.changes[*index].parent)
    names.push_back(comparison.changes[*index].name);
  return names;
}

Label label_of(const Comparison& comparison, const Change& change) {
  std::optional<size_t> above = change.parent;
  return {.name = change.name,
          .before = std::string(change.fails ? "FAILS " : "") +
                    (change.kind == Kind::path && change.on_gpu ? "[GPU] " : ""),
          .after = change.is_throttled ? " [throttled]" : "",
          .context = callers_text(names_from(comparison, above))};
}

bool shows_calls(const Change& change, const Change::Side& side) {
  return side.calls > 0 || !change.is_sampled;
}

std::string percent_text(const Change& change) {
  const auto is_absent = [](const Change::Side& side) { return side.calls == 0 && side.seconds == 0; };
  if (is_absent(change.sides[0])) return "new";
  if (is_absent(change.sides[1])) return "gone";
  return change.percent() ? replaced(fmt::format("{:+.1f}%", *change.percent()), {{"-0.0%", "+0.0%"}}) : "-";
}

void write_changes(const Comparison& comparison, Kind whole, Kind part, const char* title,
                   const char* heading, const Terminal& terminal) {
  // The whole comes first, and then the greatest differences.
  std::vector<std::pair<double, size_t>> order;
  for (size_t i = 0; i < comparison.changes.size(); ++i) {
    const Change& change = comparison.changes[i];
    if (change.kind == whole) order.emplace_back(-HUGE_VAL, i);
    if (change.kind == part)
      order.emplace_back(-std::abs(change.sides[1].seconds - change.sides[0].seconds), i);
  }
  if (order.size() == 1 && whole == Kind::all_kernels) return;
  std::ranges::sort(order);
  Grid table({"Change", "Time A", "Time B", "Calls A", "Calls B", heading});
  size_t shown = 0;
  for (const auto& [difference, index] : order) {
    const Change& change = comparison.changes[index];
    if (shown > kMaxRows && !change.fails) continue;
    const auto& [before, after] = change.sides;
    const auto calls = [&](const Change::Side& side) {
      return shows_calls(change, side) ? std::to_string(side.calls) : "-";
    };
    table.add({percent_text(change), readable_seconds(before.seconds), readable_seconds(after.seconds),
               calls(before), calls(after)},
              label_of(comparison, change));
    ++shown;
  }
  terminal.title(title);
  table.write(terminal);
  if (shown < order.size())
    terminal.say(fmt::format("  and {} more, in --format csv or json", order.size() - shown));
}

}  // namespace

void write_diff(const Comparison& comparison, const Terminal& terminal) {
  terminal.say(
      fmt::format("Inclusive time on the thread or GPU that has the most, and the calls of all. Processes: "
                  "{} in A, {} in B.",
                  comparison.processes[0], comparison.processes[1]));
  for (const std::string& gap : comparison.gaps[0]) terminal.say("A is incomplete: " + gap);
  for (const std::string& gap : comparison.gaps[1]) terminal.say("B is incomplete: " + gap);
  write_changes(comparison, Kind::all_kernels, Kind::kernel, "Kernels, by the size of the difference",
                "Kernel", terminal);
  write_changes(comparison, Kind::run, Kind::path, "Call paths, by the size of the difference",
                "Region < callers", terminal);
}

Table table_of_changes(const Comparison& comparison) {
  return {comparison.changes.size(),
          [&comparison](size_t i) {
            constexpr std::array kKinds = {"run", "all_kernels", "kernel", "path"};
            std::optional<size_t> index = std::min(i, comparison.changes.size() - 1);
            const Change& change = comparison.changes[*index];
            const std::vector<std::string_view> names = names_from(comparison, index);
            return Row()
                .add("kind", std::string(kKinds.at(static_cast<size_t>(change.kind))))
                .add("path", cell_if(change.kind == Kind::path, path_text(names, index.has_value())))
                .add("name", change.name)
                .add("on_gpu", change.on_gpu || change.kind == Kind::all_kernels)
                .add("is_throttled", change.is_throttled)
                .add("calls_a", cell_if(shows_calls(change, change.sides[0]), change.sides[0].calls))
                .add("calls_b", cell_if(shows_calls(change, change.sides[1]), change.sides[1].calls))
                .add("time_a_s", change.sides[0].seconds)
                .add("time_b_s", change.sides[1].seconds)
                .add("change_percent", cell_of(change.percent()))
                .add("fails", change.fails)
                .add("total_a_s", change.sides[0].total_seconds)
                .add("total_b_s", change.sides[1].total_seconds);
          },
          "changes"};
}

}  // namespace gpuprof::report
