#include "report/formats/terminal.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.hpp"
#include "report/tables/short_names.hpp"

namespace gpuprof::report {
namespace {

constexpr std::string_view kSpacing = "  ";
// Columns give way until labels have this.
constexpr size_t kLabelWidth = 30;
// Indentation gives way until names have this.
constexpr size_t kNameWidth = 24;
// Deeper paths get their depth as a number.
constexpr size_t kMaxIndent = 32;
constexpr size_t kDepthWidth = 6;

std::string lead_of(const Label& label, size_t room) {
  const size_t wanted = width_of(label.before + label.after) + std::min(kNameWidth, width_of(label.name));
  const size_t spare = room - std::min(room, wanted);
  if (label.depth <= std::min(spare / 2, kMaxIndent)) return std::string(2 * label.depth, ' ') + label.before;
  const std::string depth = fmt::format("({}) ", label.depth);
  return std::string(std::min(spare - std::min(spare, depth.size()), 2 * kMaxIndent), ' ') + depth +
         label.before;
}

}  // namespace

void Terminal::say(const std::string& text) const {
  const std::string safe = printable(text);
  std::string_view indent;
  for (std::string_view rest = safe; !rest.empty(); indent = kSpacing) {
    std::string_view line = start_of(rest, width - indent.size());
    if (const size_t space = line.rfind(' '); line.size() < rest.size() && space != line.npos)
      line = line.substr(0, space);
    out << indent << line << '\n';
    rest.remove_prefix(line.size());
    if (rest.starts_with(' ')) rest.remove_prefix(1);
  }
}

void Terminal::title(const std::string& text) const {
  out << '\n';
  say(text);
}

void Grid::add(std::vector<std::string> cells) {
  Label label{std::move(cells.back())};
  cells.pop_back();
  add(std::move(cells), std::move(label));
}

void Grid::add(std::vector<std::string> figures, Label label) {
  for (std::string& figure : figures) figure = printable(figure);
  for (std::string* text : {&label.name, &label.detail, &label.context}) *text = printable(*text);
  // The layout must leave room for all of it.
  const size_t end = label.name.size() - (label.is_plain ? 0 : outline_label(label.name).size());
  label.after.insert(0, label.name.substr(end));
  label.name.resize(end);
  rows_.push_back({std::move(figures), std::move(label)});
}

std::vector<size_t> Grid::column_widths(const Terminal& terminal) const {
  std::vector<size_t> widths(rows_.front().figures.size());
  size_t label_width = 0;
  size_t enough = kLabelWidth;
  for (const auto& [figures, label] : rows_) {
    for (size_t column = 0; column < widths.size(); ++column)
      widths[column] = std::max(widths[column], width_of(figures.at(column)));
    label_width = std::max(label_width, 2 * label.depth + width_of(label.before + label.name + label.after));
    enough = std::max(enough, kDepthWidth + kMinShortName + width_of(label.after));
  }
  size_t used = kSpacing.size() + std::min(label_width, enough);
  for (size_t column = 0; column < widths.size(); ++column) {
    used += kSpacing.size() + widths[column];
    if (used > terminal.width) widths.resize(column);
  }
  return widths;
}

void Grid::write(const Terminal& terminal) const {
  const std::vector<size_t> widths = column_widths(terminal);
  size_t margin = kSpacing.size();
  for (const size_t width : widths) margin += kSpacing.size() + width;
  const size_t room = terminal.width - margin;

  std::map<std::string, size_t> name_widths;
  for (const Line& row : rows_) {
    if (row.label.is_plain) continue;
    const size_t left = room - std::min(room, width_of(lead_of(row.label, room) + row.label.after));
    size_t& width = name_widths.try_emplace(row.label.name, room).first->second;
    width = std::max(std::min(width, left), kMinShortName);
  }
  const std::map<std::string, std::string> names = short_names(name_widths);

  for (const auto& [figures, label] : rows_) {
    for (size_t column = 0; column < widths.size(); ++column)
      terminal.out << kSpacing << std::string(widths[column] - width_of(figures[column]), ' ')
                   << figures[column];
    std::string text = lead_of(label, room) +
                       (label.is_plain ? cut_to(label.name, room) : names.at(label.name)) + label.after;
    const auto append = [&](const std::string& more) {
      const bool has_room = width_of(text) + kSpacing.size() + width_of(more) <= room;
      if (has_room && !more.empty()) text.append(kSpacing).append(more);
      return has_room || more.empty();
    };
    const bool has_context = append(label.context);
    append(label.detail);
    terminal.out << kSpacing << text << '\n';
    if (!has_context)
      terminal.out << std::string(margin, ' ') << kSpacing << cut_to(label.context, room - kSpacing.size())
                   << '\n';
  }
  const std::vector<std::string>& headings = rows_.front().figures;
  if (widths.size() < headings.size())
    terminal.say("  With --width 0, also: " + joined(std::span(headings).subspan(widths.size()), ", "));
}

}  // namespace gpuprof::report
