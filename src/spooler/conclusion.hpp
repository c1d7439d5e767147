// The first and the last that is done to a run's folder, by a spooler or by `gpuprof run`.
#pragma once

#include <filesystem>

#include "common/settings.hpp"
#include "run/merge.hpp"

namespace gpuprof::spooler {

// Claims the folder that the settings want, and opens it for members. `program` is for the default name.
std::filesystem::path open_run_folder(const Settings& settings, const std::string& spool_dir,
                                      const std::string& program = "");

struct Conclusion {
  bool merges = true;
  bool is_quiet = false;
  // If so, a rank without a spool means that its host does not share the folder.
  bool has_all_ranks = false;
};

// For the last member: merges, or says how to. A failure is only reported, as the exit status is the
// program's.
void conclude(const std::filesystem::path& run_folder, const Conclusion& how);

// After a run it leaves out what the user has already been told.
void tell_of(const run::MergeResult& result, bool follows_run);

}  // namespace gpuprof::spooler
