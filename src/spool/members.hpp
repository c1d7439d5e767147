// Who still records into a run's folder. Each member has a mark in one folder, and the one that manages to
// remove that folder is the last, and finishes the run. This needs no lock and no message, and nobody waits.
#pragma once

#include <filesystem>

namespace gpuprof::spool {

inline constexpr const char* kMembersName = "recording";

// For the process that has claimed the folder, before anybody joins.
void open_for_members(const std::filesystem::path& run_folder);
bool has_members(const std::filesystem::path& run_folder);
size_t count_members(const std::filesystem::path& run_folder);

// These two are for the calling process. The first is false if the run is over.
bool join_members(const std::filesystem::path& run_folder);
// True for the last to leave, and for no other.
bool leave_members(const std::filesystem::path& run_folder);

// For a reader. After exec or a daemon's end, nothing but this waits for the last member to finish the run.
void wait_for_last_member(const std::filesystem::path& run_folder);

}  // namespace gpuprof::spool
