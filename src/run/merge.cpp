#include "run/merge.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "common/file.hpp"
#include "otf2/names.hpp"
#include "run/rank_part.hpp"
#include "run/unifier.hpp"
#include "spool/format.hpp"
#include "spool/job_folder.hpp"
#include "spool/members.hpp"
#include "spool/run_folder.hpp"

namespace gpuprof::run {
namespace {

namespace fs = std::filesystem;
using otf2::kAnchorName;
using otf2::kArchiveName;

// The anchor is last: a folder that has it has the whole trace.
constexpr std::array kArchiveParts = {kArchiveName, "traces.def", kAnchorName};

fs::path work_folder(const fs::path& run_folder) { return run_folder / "merging"; }
fs::path folder_of_parts(const fs::path& run_folder) { return work_folder(run_folder) / "ranks"; }

uint64_t size_of_trace(const fs::path& folder) {
  uint64_t bytes = fs::file_size(folder / kAnchorName) + fs::file_size(folder / "traces.def");
  for (const fs::directory_entry& entry : fs::directory_iterator(folder / kArchiveName))
    bytes += entry.file_size();
  return bytes;
}

// Empty if there are no spools, or no longer. It waits for another merge, which a spooler may have begun.
std::optional<File> lock_spools(const fs::path& spools) {
  try {
    File lock(spools / spool::kMergeLockName, O_RDWR | O_CREAT);
    while (!lock.lock_within(std::chrono::seconds(1))) {
    }
    // The merge that held it has removed it, and a third may have made another.
    struct stat held {};
    if (fstat(lock.descriptor(), &held) != 0) throw std::system_error(errno, std::generic_category());
    if (held.st_nlink > 0 && fs::exists(lock.path())) return lock;
    return lock_spools(spools);
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::no_such_file_or_directory && error.code() != std::errc::not_a_directory)
      throw;
    return {};
  }
}

void write_trace(const fs::path& folder, MergeResult& result) {
  const fs::path unfinished = work_folder(folder) / "archive";
  try {
    fs::remove_all(unfinished);
    JobRemarks gaps;
    const Plan plan = plan_for(folder, gaps);
    Unifier unifier(unfinished, folder_of_parts(folder), plan);
    for (const Task& task : plan.tasks) unifier.add(task);
    unifier.finish(gaps, result);
    for (const char* part : kArchiveParts) {
      fs::remove_all(folder / part);
      fs::rename(unfinished / part, folder / part);
    }
  } catch (const std::exception& error) {
    std::error_code ignored;
    fs::remove_all(unfinished, ignored);
    fs::remove(work_folder(folder), ignored);
    throw std::runtime_error(fmt::format("cannot merge {}: {}", folder.string(), error.what()));
  }
}

// True for one process of the launch, once all have called it.
bool is_last_of(const LaunchedProcess& launch, const fs::path& run_folder) {
  const fs::path marks = work_folder(run_folder) / ("launch-" + launch.id);
  fs::create_directories(marks / std::to_string(launch.rank));
  // The last one may have removed them already.
  std::error_code error;
  const std::optional<size_t> count = count_entries(marks);
  return count && count == launch.size && fs::create_directory(marks / "last", error);
}

}  // namespace

fs::path run_folder_of(const fs::path& folder_or_anchor) {
  const fs::path given = fs::absolute(folder_or_anchor).lexically_normal();
  return given.filename() == kAnchorName ? given.parent_path() : given;
}

void convert_rank(const fs::path& run_folder, const fs::path& spool) noexcept {
  try {
    const uint32_t rank = spool::rank_of_spool(spool).value().rank;
    if (!has_part(folder_of_parts(run_folder), spool, rank))
      write_part(folder_of_parts(run_folder), spool, rank);
    spool::bring_into_run_folder(spool);
  } catch (const std::exception&) {
    // The merge tries again, and says what is wrong.
    return;
  }
}

bool convert_share(const fs::path& run_folder, const LaunchedProcess& launch) {
  const bool has_spools =
      fs::is_directory(run_folder / spool::kFolderName) && !fs::exists(run_folder / kAnchorName);
  if (launch.size.value_or(launch.id.empty() ? 1 : 2) == 1 || !has_spools) return launch.rank == 0;
  // Without the size and a name for the launch nobody can tell who is last, and the first waits a while.
  const bool can_count = launch.size && !launch.id.empty();
  for (const fs::path& spool : spool::spools_of(run_folder)) {
    const std::optional<spool::RankSpool> named = spool::rank_of_spool(spool);
    std::error_code elsewhere;
    if (!named || !fs::exists(spool, elsewhere)) continue;
    // One on this host's own disk goes to whichever process of the host comes first.
    if (fs::is_symlink(spool) ? File(spool, O_RDWR).try_lock()
                              : can_count && named->rank % *launch.size == launch.rank)
      convert_rank(run_folder, spool);
  }
  if (can_count) return is_last_of(launch, run_folder);
  const auto is_away = [](const fs::path& spool) { return fs::is_symlink(spool); };
  for (int seconds = 0;
       launch.rank == 0 && seconds < 600 && std::ranges::any_of(spool::spools_of(run_folder), is_away);
       ++seconds)
    std::this_thread::sleep_for(std::chrono::seconds(1));
  return launch.rank == 0;
}

MergeResult merge(const fs::path& folder_or_anchor) {
  const fs::path folder = run_folder_of(folder_or_anchor);
  const fs::path spools = folder / spool::kFolderName;
  MergeResult result{folder / kAnchorName};
  std::optional<File> lock = lock_spools(spools);
  result.was_complete = !lock && fs::exists(result.anchor);
  if (lock) {
    // With the anchor in place, an earlier merge was killed only as it removed the spools.
    if (!fs::exists(result.anchor)) write_trace(folder, result);
    fs::remove_all(work_folder(folder));
    fs::remove_all(folder / spool::kMembersName);
    spool::remove_spools(folder, std::move(lock));
  } else if (fs::is_symlink(spools) && !result.was_complete) {
    throw std::runtime_error(fmt::format("the spools of {} are in {}, which this machine does not have",
                                         folder.string(), fs::read_symlink(spools).string()));
  } else if (!result.was_complete) {
    throw std::runtime_error(folder_or_anchor.string() +
                             (fs::exists(folder) ? " holds neither a spool nor a trace" : " does not exist"));
  }
  result.bytes = size_of_trace(folder);
  return result;
}

}  // namespace gpuprof::run
