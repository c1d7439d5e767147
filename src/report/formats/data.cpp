#include "report/formats/data.hpp"

#include <fmt/format.h>

#include <cmath>

#include "common/overloaded.hpp"
#include "common/text.hpp"

namespace gpuprof::report {
namespace {

// It rises when a field goes or changes its meaning.
constexpr uint64_t kFieldsVersion = 1;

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

std::string json_value(const Cell& cell) { return cell_text(cell, "null", json_text); }

void write_csv(const Table& table, std::ostream& out) {
  out << "version";
  for (const Field& field : table.row(table.size).fields)
    out << ',' << (contains(field.column.name, ":") ? csv_text(field.column.name) : field.column.name);
  out << '\n';
  for (size_t i = 0; i < table.size && out; ++i) {
    out << kFieldsVersion;
    for (const Field& field : table.row(i).fields) out << ',' << cell_text(field.value, "", csv_text);
    out << '\n';
  }
}

void write_json(const std::string& format, std::span<const Table> tables, std::ostream& out) {
  out << "{\"format\": " << json_text(format) << ", \"version\": " << kFieldsVersion;
  for (const Table& table : tables) {
    out << ",\n " << json_text(table.name) << ": [";
    for (size_t i = 0; i < table.size && out; ++i) {
      const char* separator = i == 0 ? "\n  {" : ",\n  {";
      for (const Field& field : table.row(i).fields) {
        out << separator << json_text(field.column.name) << ": " << json_value(field.value);
        separator = ", ";
      }
      out << '}';
    }
    out << ']';
  }
  out << "}\n";
}

}  // namespace gpuprof::report
