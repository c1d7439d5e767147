// What the exports for Perfetto say of a slice, beside its name and times.
#pragma once

#include "analysis/timeline/slicer.hpp"
#include "report/tables/table.hpp"

namespace gpuprof::report {

using SliceArguments = std::vector<std::pair<std::string_view, Cell>>;

SliceArguments arguments_of(const analysis::Slice& slice, const events::Definitions& definitions);

}  // namespace gpuprof::report
