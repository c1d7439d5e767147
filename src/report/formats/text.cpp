#include "report/formats/text.hpp"

#include <set>

#include "common/text.hpp"

namespace gpuprof::report {
namespace {

Grid grid_of(const Section& section) {
  std::vector<std::string> headings;
  for (const Field& field : section.rows.front().fields) headings.push_back(field.column.heading);
  headings.push_back(section.rows.front().label_heading);
  Grid grid(headings);
  for (const Row& row : section.rows) {
    std::vector<std::string> figures(row.fields.size());
    std::ranges::transform(row.fields, figures.begin(), &Field::text);
    grid.add(std::move(figures), row.label);
  }
  return grid;
}

}  // namespace

void write_extent(const profile::Profile& profile, const Terminal& terminal) {
  const auto count = [&](events::LocationKind kind) {
    return std::ranges::count(profile.locations, kind, &profile::LocationProfile::kind);
  };
  const size_t processes = profile.processes.size();
  terminal.say(fmt::format("{} {}, {} and {} over {}, recorded by {}", processes,
                           processes == 1 ? "process" : "processes",
                           counted(count(events::LocationKind::thread), "thread"),
                           counted(count(events::LocationKind::stream), "GPU stream"),
                           readable_seconds(profile.seconds(profile.length)),
                           profile.creator.empty() ? "an unnamed tool" : profile.creator));
  profile::Sampling all;
  std::set<std::string> clocks;
  for (const profile::Process& process : profile.processes) {
    const auto& [clock, period, samples, incomplete] = process.sampling;
    if (samples > 0)
      clocks.insert(fmt::format("by {} at {} Hz", clock, 1'000'000'000 / std::max<uint64_t>(period, 1)));
    all.samples += samples;
    all.incomplete += incomplete;
  }
  if (all.samples == 0) return;
  terminal.say(
      fmt::format("Times of functions without calls are estimates, from {} {}. {} of their stacks are whole.",
                  counted(all.samples, "sample"), joined(std::vector(clocks.begin(), clocks.end()), " and "),
                  readable_share(ratio(all.samples - all.incomplete, all.samples))));
}

void write_text(const profile::Profile& profile, std::span<const Table> tables, const Terminal& terminal) {
  write_extent(profile, terminal);
  std::set<std::string> metadata;
  for (const profile::Process& process : profile.processes) {
    for (const auto& [name, value] : process.metadata) metadata.insert(name + " = " + value);
  }
  for (const std::string& line : metadata) terminal.say(line);
  for (const std::string& gap : analysis::gaps_of(profile)) terminal.say("Incomplete: " + gap);
  for (const std::string& note : profile.notes) terminal.say("Note: " + note);
  for (const Table& table : tables) write_table(table, terminal);
}

void write_table(const Table& table, const Terminal& terminal) {
  const auto fits = [&](const Table& wide) {
    return wide.size > 0 && grid_of(sections_of(wide, SIZE_MAX).front()).fits(terminal);
  };
  const bool has_room = !table.if_room.empty() && std::ranges::all_of(table.if_room, fits);
  for (const Table& each : has_room ? std::span(table.if_room) : std::span(&table, 1)) {
    const std::vector<Section> sections = sections_of(each, each.ranking ? each.max_ranked : SIZE_MAX);
    for (const Section& section : sections) {
      if (!section.title.empty()) terminal.title(section.title);
      grid_of(section).write(terminal);
      if (section.left_out > 0)
        terminal.say(fmt::format("  and {} more, {}", section.left_out,
                                 each.name.empty() ? "in --format json" : "with --table " + each.name));
    }
    for (const std::string& note : notes_of(each, sections)) terminal.say(note);
  }
  if (!table.remark.empty()) terminal.title(table.remark);
}

}  // namespace gpuprof::report
