#include "report/tables/table.hpp"

#include <fmt/core.h>

#include <cmath>

#include "common/overloaded.hpp"
#include "common/text.hpp"

namespace gpuprof::report {
namespace {

std::string cell_text(const Cell& cell, const char* none, std::string (*quote)(std::string_view)) {
  return std::visit(
      Overloaded{[&](std::monostate) { return std::string(none); },
                 [&](const std::string& text) { return quote(text); },
                 [&](double value) { return std::isfinite(value) ? fmt::format("{}", value) : none; },
                 [](auto value) { return fmt::format("{}", value); }},
      cell);
}

// A spreadsheet runs what looks like a formula, quoted or not, unless an apostrophe leads it.
std::string csv_text(std::string_view text) {
  const std::string safe = printable(text);
  std::string quoted = starts_with_any(trimmed(safe), {"=", "+", "-", "@", "'"}) ? "\"'" : "\"";
  for (const char letter : safe) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace

std::string json_text(std::string_view text) {
  std::string quoted = "\"";
  const auto append = [&](std::string_view plain) {
    for (const char letter : printable(plain))
      quoted.append(letter == '"' || letter == '\\' ? 1 : 0, '\\') += letter;
  };
  size_t start = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    const bool ends_c1_control = byte >= 0x80 && byte < 0xa0 && i > start && text[i - 1] == '\xc2';
    if (byte >= 0x20 && byte != 0x7f && !ends_c1_control) continue;
    append(text.substr(start, i - start - (ends_c1_control ? 1 : 0)));
    quoted += fmt::format("\\u{:04x}", byte);
    start = i + 1;
  }
  append(text.substr(start));
  return quoted + '"';
}

Sheet sheet_of_rows(std::string name, std::vector<Row> rows, Row blank) {
  rows.push_back(std::move(blank));
  const size_t size = rows.size() - 1;
  return {std::move(name), size, [rows = std::move(rows)](size_t i) { return rows[i]; }};
}

Row& Row::add(std::string name, Cell value) {
  fields.emplace_back(std::move(name), std::move(value));
  return *this;
}

void write_csv(const Sheet& sheet, std::ostream& out) {
  out << "version";
  for (const auto& [name, value] : sheet.row(sheet.size).fields)
    out << ',' << (contains(name, ":") ? csv_text(name) : name);
  out << '\n';
  for (size_t i = 0; i < sheet.size && out; ++i) {
    out << kFieldsVersion;
    for (const auto& [name, value] : sheet.row(i).fields) out << ',' << cell_text(value, "", csv_text);
    out << '\n';
  }
}

void write_json(const std::string& format, std::span<const Sheet> sheets, std::ostream& out) {
  out << "{\"format\": " << json_text(format) << ", \"version\": " << kFieldsVersion;
  for (const Sheet& sheet : sheets) {
    out << ",\n " << json_text(sheet.name) << ": [";
    for (size_t i = 0; i < sheet.size && out; ++i) {
      const char* separator = i == 0 ? "\n  {" : ",\n  {";
      for (const auto& [name, value] : sheet.row(i).fields) {
        out << separator << json_text(name) << ": " << cell_text(value, "null", json_text);
        separator = ", ";
      }
      out << '}';
    }
    out << ']';
  }
  out << "}\n";
}

std::string path_text(std::span<const std::string_view> names, bool has_more) {
  std::string text = has_more ? "... => " : "";
  for (size_t i = names.size(); i-- > 0;) text.append(names[i]).append(i > 0 ? " => " : "");
  return text;
}

}  // namespace gpuprof::report
