#pragma once

#include "report/formats/terminal.hpp"
#include "report/tables/declaration.hpp"

namespace gpuprof::report {

// Nothing but its remark if it has no rows.
void write_table(const Table& table, const Terminal& terminal);

// One line on what ran, and for how long.
void write_extent(const profile::Profile& profile, const Terminal& terminal);

// What ran and what is missing of it, and then the tables.
void write_text(const profile::Profile& profile, std::span<const Table> tables, const Terminal& terminal);

}  // namespace gpuprof::report
