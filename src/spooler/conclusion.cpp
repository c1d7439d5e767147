#include "spooler/conclusion.hpp"

#include <algorithm>
#include <csignal>

#include "common/message.hpp"
#include "common/progress.hpp"
#include "common/text.hpp"
#include "spool/format.hpp"
#include "spool/job_folder.hpp"
#include "spool/members.hpp"
#include "spool/run_folder.hpp"

namespace gpuprof::spooler {
namespace {

namespace fs = std::filesystem;

void require_all_ranks(const fs::path& run_folder) {
  const auto is_of_rank = [](const fs::path& spool) { return spool::rank_of_spool(spool).has_value(); };
  const uint32_t size = spool::job_of(run_folder).value_or(spool::Job()).size;
  const auto missing = size - std::ranges::count_if(spool::spools_of(run_folder), is_of_rank);
  if (missing <= 0) return;
  throw std::runtime_error(
      "the spools of " + counted(missing, "rank") +
      " are missing, as happens when a host does not share this folder with rank 0's host. "
      "Copy the spools of all hosts into one folder, and next time put GPUPROF_OUTPUT on a "
      "shared file system");
}

void warn_of_gaps(const run::MergeResult& result, bool follows_run) {
  for (const run::Remark& gap : result.gaps) {
    if (!follows_run || !gap.is_known_to_user) tell_user("warning: " + gap.text);
  }
}

}  // namespace

fs::path open_run_folder(const Settings& settings, const std::string& spool_dir, const std::string& program) {
  fs::path folder = spool::claim_run_folder(
      settings.run_folder.empty() ? settings.output : settings.run_folder, spool_dir, program);
  if (settings.mode == Mode::profile) spool::keep_only_profiles(folder);
  spool::open_for_members(folder);
  return folder;
}

void conclude(const fs::path& run_folder, const Conclusion& how) {
  if (const std::string profiles = spool::describe_profiles(run_folder); !profiles.empty() && !how.is_quiet)
    tell_user(profiles);
  if (!fs::exists(run_folder / spool::kFolderName)) return;
  const std::string how_to_merge = "finish the trace with: gpuprof merge " + run_folder.string();
  if (!how.merges) {
    if (!how.is_quiet) tell_user("recorded; " + how_to_merge);
    return;
  }
  // A limit on the size of files must give an error, and not end the process.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    if (how.has_all_ranks) require_all_ranks(run_folder);
    std::optional<Progress> progress;
    if (!how.is_quiet) progress.emplace("merging");
    const run::MergeResult result = run::merge(run_folder);
    progress.reset();
    if (how.is_quiet) return warn_of_gaps(result, true);
    tell_of(result, true);
  } catch (const std::exception& error) {
    tell_user(std::string(error.what()) + "; the recording is kept, so " + how_to_merge);
  }
}

void tell_of(const run::MergeResult& result, bool follows_run) {
  warn_of_gaps(result, follows_run);
  for (const run::Remark& note : result.notes) {
    if (!follows_run || !note.is_known_to_user) tell_user(note.text);
  }
  tell_user((result.was_complete ? "already merged: " : "wrote ") + result.anchor.string() + " (" +
            readable_bytes(result.bytes) + ")");
}

}  // namespace gpuprof::spooler
