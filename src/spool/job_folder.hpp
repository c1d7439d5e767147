// An MPI job's folder of spools has a file that describes the job, and a spool named for each rank and its
// host.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "common/file.hpp"

namespace gpuprof::spool {

struct Job {
  uint32_t size = 0;
  // "openmpi" or "mpich".
  std::string library;
  // Only some of its ranks had gpuprof.
  bool is_mixed = false;
};

// False if the folder already belongs to a job.
bool declare_job(const std::filesystem::path& run_folder, const Job& job);
std::optional<Job> job_of(const std::filesystem::path& run_folder);

struct RankSpool {
  uint32_t rank = 0;
  std::string host;
};

std::filesystem::path rank_spool_path(const std::filesystem::path& run_folder, const RankSpool& spool);
// Empty for the spool of a process that is no rank.
std::optional<RankSpool> rank_of_spool(const std::filesystem::path& spool);

// With a `spool_dir`, which may be another disk on each host, the file is made there and `path` links to it.
File create_rank_spool(const std::filesystem::path& path, const std::string& spool_dir);
// Replaces such a link by its file.
void bring_into_run_folder(const std::filesystem::path& spool);

}  // namespace gpuprof::spool
