#pragma once

#include "profile/profile.hpp"
#include "report/formats/terminal.hpp"
#include "report/source_files.hpp"
#include "report/tables/table.hpp"

namespace gpuprof::report {

// The source of each kernel that `pattern` matches, with what was counted on its lines. Throws if there is
// none.
void write_annotated_source(const profile::Profile& profile, const std::string& pattern,
                            const SourceFiles& sources, const Terminal& terminal);

// The same for the host's functions, with their sampled time.
void write_annotated_functions(const profile::Profile& profile, const std::string& pattern,
                               const SourceFiles& sources, const Terminal& terminal);

// The same for every kernel and for the host's heaviest functions, as rows for the page.
Table annotated_source_table(const profile::Profile& profile, const SourceFiles& sources);

}  // namespace gpuprof::report
