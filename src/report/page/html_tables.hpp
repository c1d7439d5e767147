#pragma once

#include <ostream>

#include "report/tables/declaration.hpp"

namespace gpuprof::report {

inline constexpr size_t kMaxPageRows = 2000;

// From the first run that has any rows for it.
Table first_with_rows(std::span<const RunTotals> runs, const std::function<Table(const RunTotals&)>& make);

// The declared tables as a list in JSON, which tables.js draws.
void write_page_tables(std::span<const RunTotals> runs, const Table& roofline, std::ostream& out);

// As page_text(), but names that are cut stay apart.
std::string page_name(const std::string& name);

}  // namespace gpuprof::report
