#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "common/launch.hpp"
#include "decode/remarks.hpp"

namespace gpuprof::run {

using decode::Remark;

struct MergeResult {
  std::filesystem::path anchor;
  uint64_t bytes = 0;
  // There was a trace and no spool.
  bool was_complete = false;
  // What was not recorded, and what else a reader should know. The trace holds these too.
  std::vector<Remark> gaps{};
  std::vector<Remark> notes{};
};

// Turns the spools of a run's folder into its trace, and then removes them. If it fails or is killed, the
// spools stay and it can be run again.
MergeResult merge(const std::filesystem::path& folder_or_anchor);

// Does most of that for one rank, on its own host and whether or not the others have ended. If the spool is
// on the host's own disk, it is then moved to the run's folder.
void convert_rank(const std::filesystem::path& run_folder, const std::filesystem::path& spool) noexcept;
// For each process of a launch: converts some ranks. True for the one that is then to call merge().
bool convert_share(const std::filesystem::path& run_folder, const LaunchedProcess& launch);

// The run's folder, as an absolute path.
std::filesystem::path run_folder_of(const std::filesystem::path& folder_or_anchor);

}  // namespace gpuprof::run
