#include "run/merge.hpp"

#include <unistd.h>

#include <csignal>

#include "cli/command.hpp"
#include "common/launch.hpp"
#include "common/message.hpp"
#include "common/progress.hpp"
#include "spool/run_folder.hpp"
#include "spooler/conclusion.hpp"

namespace gpuprof::cli {
namespace {

run::MergeResult merge_with_progress(const std::string& folder) {
  const Progress progress("merging");
  return run::merge(folder);
}

int run_merge(const Arguments& arguments) {
  // A limit on the size of files must give an error, and not end the process.
  std::signal(SIGXFSZ, SIG_IGN);
  const std::string folder = arguments.get("DIR");
  const LaunchedProcess launch =
      is_in_interactive_step() ? LaunchedProcess() : find_launch(getpid()).value_or(LaunchedProcess());
  if (spool::holds_only_profiles(folder)) {
    if (launch.rank == 0)
      tell_user(folder + " holds the profiles of GPUPROF_MODE=profile, which need no merge");
    return 0;
  }
  if (run::convert_share(run::run_folder_of(folder), launch))
    spooler::tell_of(merge_with_progress(folder), false);
  return 0;
}

}  // namespace

Command merge_command() {
  return {"merge",
          "Finish the trace of a run that was killed; in parallel under mpirun or srun",
          {run_argument("DIR", "A run's folder")},
          run_merge};
}

}  // namespace gpuprof::cli
