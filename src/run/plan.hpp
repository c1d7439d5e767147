// Which spool becomes which process of the trace.
#pragma once

#include <filesystem>

#include "run/job_remarks.hpp"

namespace gpuprof::run {

struct Task {
  // Ranks come first, by rank.
  uint32_t process = 0;
  // What the trace calls the process.
  std::string name{};
  // Empty for a rank that left none.
  std::string spool{};
};

struct Plan {
  uint32_t mpi_ranks = 0;
  // Only some of them had gpuprof.
  bool is_mixed = false;
  std::vector<Task> tasks{};
};

Plan plan_for(const std::filesystem::path& run_folder, JobRemarks& gaps);

}  // namespace gpuprof::run
