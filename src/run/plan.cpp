#include "run/plan.hpp"

#include <algorithm>

#include "spool/format.hpp"
#include "spool/job_folder.hpp"
#include "spool/run_folder.hpp"

namespace gpuprof::run {
namespace {

namespace fs = std::filesystem;

Task task_of_rank(uint32_t rank) { return {.process = rank, .name = "MPI Rank " + std::to_string(rank)}; }

}  // namespace

Plan plan_for(const fs::path& folder, JobRemarks& gaps) {
  const std::vector<fs::path> spools = spool::spools_of(folder);
  if (spools.empty())
    throw std::runtime_error((folder / spool::kFolderName).string() +
                             " holds no spool: nothing was recorded");
  const spool::Job job = spool::job_of(folder).value_or(spool::Job());
  Plan plan{job.size, job.is_mixed};
  // Spools that were copied together may lack the job's file.
  for (const fs::path& path : spools) {
    if (const auto named = spool::rank_of_spool(path))
      plan.mpi_ranks = std::max(plan.mpi_ranks, named->rank + 1);
  }
  for (uint32_t rank = 0; rank < plan.mpi_ranks; ++rank) plan.tasks.push_back(task_of_rank(rank));
  for (const fs::path& path : spools) {
    if (const auto named = spool::rank_of_spool(path)) {
      std::string& spool = plan.tasks[named->rank].spool;
      if (!spool.empty()) throw std::runtime_error(spool + " and " + path.string() + " are of the same rank");
      spool = path;
    } else if (spools.size() > 1 && fs::file_size(path) < sizeof(spool::FileHeader)) {
      // Its process was killed as it made it, which must not cost the others' trace.
      gaps.add({path.string() + " is empty"}, std::nullopt);
    } else {
      plan.tasks.push_back(
          {static_cast<uint32_t>(plan.tasks.size()), "Process " + path.stem().string(), path});
    }
  }
  if (plan.tasks.empty()) throw std::runtime_error("all its spools are empty");
  if (plan.tasks.size() == 1 && plan.mpi_ranks == 0) plan.tasks.front().name = "Process";
  return plan;
}

}  // namespace gpuprof::run
