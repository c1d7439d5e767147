// Tables for programs, as CSV and JSON. docs/reports.md lists their fields.
#pragma once

#include <ostream>

#include "report/tables/table.hpp"

namespace gpuprof::report {

// In quotes. Control characters keep their meaning. Bytes that are not UTF-8 have none in JSON, and are
// spelled out.
std::string json_text(std::string_view text);
std::string json_value(const Cell& cell);

void write_csv(const Table& table, std::ostream& out);
void write_json(const std::string& format, std::span<const Table> tables, std::ostream& out);

}  // namespace gpuprof::report
