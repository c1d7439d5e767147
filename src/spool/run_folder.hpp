// A run's folder holds a folder of spools, one for each process, until the merge makes the trace of them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "common/file.hpp"
#include "spool/records.hpp"

namespace gpuprof::spool {

// Such as "app-20260131-093000".
std::string name_with_time(const std::string& program);

// `wanted` from the current folder. "", "." and "DIR/." get a folder inside, named after `program` and the
// time.
std::filesystem::path wanted_run_folder(const std::string& wanted, const std::string& program);

// Makes that folder. One that holds an earlier run is left alone, and NAME.1 or the like is used. With a
// `spool_dir`, the folder of spools is a link into that.
std::filesystem::path claim_run_folder(const std::string& wanted, const std::string& spool_dir,
                                       const std::string& program);

// Undoes the claim, as far as the folder holds nothing.
void release_run_folder(const std::filesystem::path& run_folder);

// A process that calls exec has one spool for each program.
File create_spool(const std::filesystem::path& run_folder, uint64_t pid);
std::vector<std::filesystem::path> spools_of(const std::filesystem::path& run_folder);
// A link of ours goes with its file.
void remove_spool(const std::filesystem::path& spool);
void remove_spools(const std::filesystem::path& run_folder, std::optional<File> merge_lock = {});

// For the profile mode, in which a claimed folder needs no spools.
void keep_only_profiles(const std::filesystem::path& run_folder);
bool holds_only_profiles(const std::filesystem::path& run_folder);
// What to tell the user of them at the end, or "" if there are none.
std::string describe_profiles(const std::filesystem::path& run_folder);

std::string host_name();
Process describe_process(uint64_t pid, std::string executable, std::vector<std::string> arguments);

}  // namespace gpuprof::spool
