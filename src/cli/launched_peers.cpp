#include "cli/launched_peers.hpp"

#include <dlfcn.h>

#include <cstdlib>

#include "cli/launcher_mpi.hpp"
#include "common/message.hpp"
#include "common/with_peers.hpp"
#include "spool/format.hpp"
#include "spool/job_folder.hpp"
#include "trace/conventions.hpp"

namespace gpuprof::cli {
namespace {

namespace fs = std::filesystem;

std::string choose_library(const Launch& launch, const fs::path& run_folder) {
  if (!launch.library.empty()) return launch.library;
  // Of MPICH's own launcher.
  if (std::getenv("MPI_LOCALRANKID") != nullptr) return "mpich";
  if (const std::optional<spool::Job> job = spool::job_of(run_folder)) return job->library;
  return fs::exists(wrappers_for("openmpi")) ? "openmpi" : "mpich";
}

int work_alone(const Launch& launch, const std::string& reason, const std::function<int(Peers&)>& work) {
  if (launch.rank != 0) return 0;
  if (!reason.empty()) tell_user("merging in one process, as " + reason);
  NoPeers alone;
  return work(alone);
}

}  // namespace

int with_launched_peers(const fs::path& run_folder, const std::function<int(Peers&)>& work) {
  const Launch launch = find_launch().value_or(Launch());
  // Once the spools are gone, nothing says which MPI the job had.
  const bool is_merged =
      fs::exists(run_folder / trace::kAnchorName) && !fs::exists(run_folder / spool::kFolderName);
  if (launch.size <= 1 || is_merged) return work_alone(launch, "", work);
  // The wrappers bring the runtime with them, and we are not to be recorded.
  if (setenv("GPUPROF_MODE", "off", 1) != 0) throw std::bad_alloc();
  void* const wrappers =
      dlopen(wrappers_for(choose_library(launch, run_folder)).c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* const entry = wrappers != nullptr ? dlsym(wrappers, "gpuprof_with_mpi_peers") : nullptr;
  if (entry == nullptr) return work_alone(launch, std::string("MPI cannot be loaded: ") + dlerror(), work);
  int status = 0;
  reinterpret_cast<decltype(&gpuprof_with_mpi_peers)>(entry)([&](Peers& peers) {
    if (peers.size() > 1) {
      status = work(peers);
    } else {
      peers.leave("");
      status = work_alone(launch, "the launcher does not serve gpuprof's MPI", work);
    }
  });
  return status;
}

}  // namespace gpuprof::cli
