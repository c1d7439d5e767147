#pragma once

#include "profile/profile.hpp"
#include "report/formats/terminal.hpp"
#include "report/tables/table.hpp"

namespace gpuprof::report {

// The source of each kernel that `pattern` matches, with what was counted on its lines. Throws if there is
// none.
void write_annotated_source(const profile::Profile& profile, const std::string& pattern, const Page& page);

// The same for every kernel, as rows for the page.
Sheet annotated_source_sheet(const profile::Profile& profile);

}  // namespace gpuprof::report
