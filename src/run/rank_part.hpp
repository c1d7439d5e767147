// A rank's part of the trace, which that rank's host can make without the others: its files of events, and
// a file of the definitions that they use. It only saves time. The merge makes it anew from the spool if it
// is missing, damaged or another gpuprof's.
#pragma once

#include <filesystem>
#include <optional>

#include "decode/remarks.hpp"
#include "events/process_sink.hpp"

namespace gpuprof::run {

// `parts` is the folder of all ranks' parts.
void write_part(const std::filesystem::path& parts, const std::filesystem::path& spool, uint32_t rank);
// Fills the layout and the tables of `process`.
std::optional<decode::Remarks> read_part(const std::filesystem::path& parts,
                                         const std::filesystem::path& spool, uint32_t rank,
                                         events::ProcessSink& process);
bool has_part(const std::filesystem::path& parts, const std::filesystem::path& spool, uint32_t rank);

// In the folder of an archive, or in that of the parts.
std::filesystem::path file_of_events(const std::filesystem::path& folder,
                                     const events::LocationLayout& location);

}  // namespace gpuprof::run
