#include "trace/merge.hpp"

#include <unistd.h>

#include <csignal>

#include "cli/command.hpp"
#include "cli/launched_peers.hpp"
#include "common/message.hpp"
#include "common/peer_relay.hpp"
#include "common/progress.hpp"
#include "common/text.hpp"
#include "spool/run_folder.hpp"

namespace gpuprof::cli {
namespace {

void tell(const trace::MergeResult& result, bool follows_run, const std::string& extent = "") {
  for (const trace::Remark& gap : result.gaps) {
    if (!follows_run || !gap.is_known_to_user) tell_user("warning: " + gap.text);
  }
  for (const trace::Remark& note : result.notes) {
    if (!follows_run || !note.is_known_to_user) tell_user(note.text);
  }
  tell_user((result.was_complete ? "already merged: " : "wrote ") + result.anchor.string() + " (" +
            readable_bytes(result.bytes) + ")" + extent);
}

void tell_of_failure(const std::exception& error, const std::string& folder) {
  tell_user(std::string(error.what()) + "; the recording is kept, so finish the trace with: gpuprof merge " +
            folder);
}

// The rank that started us in MPI_Finalize passes our messages on. The root hears of every failure.
int merge_as_rank(const std::string& folder, const std::string& spool) {
  RelayedPeers peers(STDIN_FILENO);
  try {
    const trace::MergeResult result = trace::merge(folder, peers, spool == "/dev/null" ? "" : spool);
    if (peers.is_root()) tell(result, true, ", up to MPI_Finalize");
  } catch (const std::exception& error) {
    if (peers.is_root()) tell_of_failure(error, folder);
  }
  return 0;
}

trace::MergeResult merge_with_progress(const std::string& folder, Peers& peers) {
  std::optional<Progress> progress;
  if (peers.is_root()) progress.emplace("merging");
  return trace::merge(folder, peers, std::nullopt);
}

int merge_by_hand(const std::string& folder, Peers& peers) {
  try {
    const trace::MergeResult result = merge_with_progress(folder, peers);
    if (peers.is_root()) tell(result, false);
    return 0;
  } catch (const std::exception& error) {
    if (peers.is_root()) tell_user(error.what());
    return peers.is_root() ? kFailure : 0;
  }
}

int run_merge(const Arguments& arguments) {
  // A limit on the size of files must give an error, and not end the process.
  std::signal(SIGXFSZ, SIG_IGN);
  const std::string folder = arguments.get("DIR");
  if (arguments.has("--as-rank")) return merge_as_rank(folder, arguments.get("--as-rank"));
  if (!arguments.has("--at-exit") && spool::holds_only_profiles(folder)) {
    tell_user(folder + " holds the profiles of GPUPROF_MODE=profile, which need no merge");
    return 0;
  }
  if (!arguments.has("--at-exit"))
    return with_launched_peers(trace::run_folder_of(folder),
                               [&](Peers& peers) { return merge_by_hand(folder, peers); });
  merge_after_run(folder);
  return static_cast<int>(parse_unsigned(arguments.get("--at-exit")).value_or(0));
}

}  // namespace

void merge_after_run(const std::string& folder) {
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    NoPeers alone;
    tell(merge_with_progress(folder, alone), true);
  } catch (const std::exception& error) {
    tell_of_failure(error, folder);
  }
}

Command merge_command() {
  // The runtime gives --at-exit, with the status to end with, or --as-rank, with the rank's spool.
  return {"merge",
          "Finish the trace of a run that was killed; in parallel under mpirun or srun",
          {trace_argument(), {"--at-exit", "STATUS", ""}, {"--as-rank", "SPOOL", ""}},
          run_merge};
}

}  // namespace gpuprof::cli
