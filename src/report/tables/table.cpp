#include "report/tables/table.hpp"

#include "common/overloaded.hpp"
#include "common/text.hpp"
#include "report/tables/short_names.hpp"

namespace gpuprof::report {

std::string Field::text() const {
  if (!spelling.empty()) return spelling;
  return std::visit(Overloaded{[](std::monostate) { return std::string("-"); },
                               [](const std::string& text) { return text; },
                               [](bool flag) { return std::string(flag ? "yes" : "no"); },
                               [&](uint64_t count) {
                                 return column.unit == readable_number
                                            ? std::to_string(count)
                                            : column.unit(static_cast<double>(count));
                               },
                               [&](double number) { return column.unit(number); }},
                    value);
}

Row& Row::show(Column column, Cell value, std::string spelling) {
  fields.push_back({std::move(column), std::move(value), std::move(spelling)});
  return *this;
}

Row& Row::name(Column column, Label its_label) {
  label_heading = std::move(column.heading);
  label = std::move(its_label);
  return add(std::move(column.name), label.name);
}

Row& Row::mark_if(bool is_marked, const char* sign, const char* footnote) {
  if (!is_marked) return *this;
  fields.back().spelling = sign + fields.back().text();
  footnotes.push_back(footnote);
  return *this;
}

Table table_of_texts(std::string name, std::vector<std::string> texts) {
  return table_of(std::move(texts), [](Row& row, const std::string& text) { row.add("text", text); })
      .named(std::move(name));
}

std::vector<Section> sections_of(const Table& table, size_t max_rows) {
  std::vector<Section> sections;
  const size_t count = table.ranking ? table.ranking->size() : table.size;
  for (size_t i = 0; i < count; ++i) {
    Row row = table.row(table.ranking ? table.ranking->at(i) : i);
    const bool has_own_title = !row.title.empty();
    const std::string& title = has_own_title ? row.title : table.title;
    if (sections.empty() || sections.back().title != title) sections.push_back({title});
    Section& section = sections.back();
    if (section.rows.size() == max_rows) {
      section.left_out += has_own_title ? 1 : count - i;
      if (has_own_title) continue;
      break;
    }
    if (!row.label_heading.empty())
      std::erase_if(row.fields, [](const Field& field) { return field.column.heading.empty(); });
    for (Field& field : row.fields) {
      if (row.label_heading.empty()) field.column.heading = field.column.name;
    }
    section.rows.push_back(std::move(row));
  }
  return sections;
}

std::vector<std::string> notes_of(const Table& table, std::span<const Section> sections) {
  std::vector<std::string> notes;
  for (const Section& section : sections) {
    for (const Row& row : section.rows) {
      for (const char* note : row.footnotes) {
        if (std::ranges::find(notes, note) == notes.end()) notes.emplace_back(note);
      }
    }
  }
  if (!sections.empty()) notes.insert(notes.end(), table.notes.begin(), table.notes.end());
  return notes;
}

std::string path_text(std::span<const std::string_view> names, bool has_more) {
  std::string text = has_more ? "... => " : "";
  for (size_t i = names.size(); i-- > 0;) text.append(names[i]).append(i > 0 ? " => " : "");
  return text;
}

std::string callers_text(std::span<const std::string_view> names) {
  constexpr size_t kMaxCallers = 6;
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), kMaxCallers); ++i)
    text += (i == 0 ? "< " : " < ") + bare_name(printable(names[i]));
  return names.size() > kMaxCallers && !text.ends_with("< ...") ? text + " < ..." : text;
}

}  // namespace gpuprof::report
