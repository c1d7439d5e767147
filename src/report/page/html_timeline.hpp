#pragma once

#include <ostream>

#include "analysis/timeline/overview.hpp"
#include "analysis/waits/critical_path.hpp"

namespace gpuprof::report {

// Cut to a length that keeps the page small, with control characters spelled out.
std::string page_text(const std::string& text);
// What the page colours it by: a RegionKind's name, or "communication".
std::string page_kind(const events::Region& region, bool on_gpu);

// As src/report/page/lanes.js reads it.
void write_timeline_json(const events::Definitions& definitions, const analysis::Overview& overview,
                         std::span<const analysis::CriticalSpan> critical, std::ostream& out);

}  // namespace gpuprof::report
