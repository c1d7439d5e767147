#include "report/page/html_tables.hpp"

#include <utility>

#include "common/hash.hpp"
#include "report/formats/data.hpp"
#include "report/page/html_timeline.hpp"

namespace gpuprof::report {
namespace {

// A cell is its text, and the value by which it sorts. A label has the name in it that may be shortened.
std::string page_row(const Row& row) {
  std::string cells = "[";
  for (const Field& field : row.fields)
    cells += fmt::format("[{},{}],", json_text(page_text(field.text())), json_value(field.value));
  const Label& label = row.label;
  const std::string text = label.before + page_name(label.name) +
                           page_text(label.after + (label.context.empty() ? "" : " " + label.context));
  return cells + "[" + json_text(text) + (label.is_plain ? "" : "," + json_text(page_name(label.name))) +
         "]]";
}

void write_section(const Section& section, std::vector<std::string> notes, std::ostream& out) {
  if (const std::string& subject = section.rows.front().subject; !subject.empty())
    out << R"("subject":)" << json_text(page_name(subject)) << ',';
  out << R"("title":)" << json_text(page_text(section.title)) << R"(,"columns":[)";
  for (const Field& field : section.rows.front().fields)
    out << '[' << json_text(field.column.heading) << ',' << json_text(field.column.help) << "],";
  out << '[' << json_text(section.rows.front().label_heading) << R"(,""]],"rows":[)";
  for (const Row& row : section.rows) out << (&row != section.rows.data() ? "," : "") << page_row(row);
  if (section.left_out > 0) notes.push_back(fmt::format("And {} more, in --format csv.", section.left_out));
  for (std::string& note : notes) note = json_text(note);
  out << R"(],"notes":[)" << joined(notes, ",") << ']';
}

}  // namespace

std::string page_name(const std::string& name) {
  const std::string text = page_text(name);
  return text == printable(name) ? text
                                 : fmt::format("{} #{:08x}", text, static_cast<uint32_t>(hash_of(name)));
}

Table first_with_rows(std::span<const RunTotals> runs, const std::function<Table(const RunTotals&)>& make) {
  Table table;
  for (const RunTotals& run : runs) {
    if (table.size == 0) table = make(run);
  }
  return table;
}

void write_page_tables(std::span<const RunTotals> runs, const Table& roofline, std::ostream& out) {
  const char* separator = "";
  const auto write = [&](const char* part, const Table& table) {
    const std::vector<Section> sections = sections_of(table, kMaxPageRows);
    for (const Section& section : std::span(sections).first(std::min(sections.size(), kMaxPageRows))) {
      if (section.rows.front().label_heading.empty()) continue;
      out << std::exchange(separator, ",\n") << R"({"part":)" << json_text(part) << R"(,"name":)"
          << json_text(table.name) << ',';
      write_section(section, notes_of(table, {&section, 1}), out);
      out << '}';
    }
  };
  out << '[';
  for (const Declaration& declared : declarations()) {
    if (declared.part != nullptr)
      write(declared.part, first_with_rows(runs, declared.make).named(declared.name));
  }
  write("Roofline", roofline);
  out << ']';
}

}  // namespace gpuprof::report
