// Rows of named fields, which CSV and JSON both write. docs/reports.md lists them.
#pragma once

#include <functional>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace gpuprof::report {

// It rises when a field goes or changes its meaning.
inline constexpr uint64_t kFieldsVersion = 1;

// The first means that there is no value.
using Cell = std::variant<std::monostate, bool, uint64_t, double, std::string>;

template <class T>
Cell cell_if(bool has_value, T value) {
  return has_value ? Cell(std::move(value)) : Cell();
}

inline Cell cell_of(std::optional<double> value) { return value ? Cell(*value) : Cell(); }

struct Row {
  std::vector<std::pair<std::string, Cell>> fields;

  Row& add(std::string name, Cell value);
};

// Its rows are made as they are written, and all have the same fields.
struct Sheet {
  std::string name;
  size_t size;
  // With `size` as the index it gives a row of which only the names matter.
  std::function<Row(size_t)> row;
};

// `blank` only names the fields, for CSV.
Sheet sheet_of_rows(std::string name, std::vector<Row> rows, Row blank = {});

// In quotes. Control characters keep their meaning. Bytes that are not UTF-8 have none in JSON, and are
// spelled out.
std::string json_text(std::string_view text);

void write_csv(const Sheet& sheet, std::ostream& out);
void write_json(const std::string& format, std::span<const Sheet> sheets, std::ostream& out);

// A field names no more of a path than this, or a deep recursion would fill the disk.
inline constexpr size_t kMaxNamedDepth = 32;

// Such as "main => solve". `names` are the innermost first.
std::string path_text(std::span<const std::string_view> names, bool has_more);

}  // namespace gpuprof::report
