#include "spool/members.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "spool/format.hpp"
#include "spool/run_folder.hpp"

namespace gpuprof::spool {
namespace {

namespace fs = std::filesystem;

// Containers on one host may share its name and number their processes alike.
fs::path own_mark(const fs::path& run_folder) {
  static const std::string kName = [] {
    std::string name = host_name() + "-" + std::to_string(getpid()) + "-" +
                       std::to_string(std::chrono::steady_clock::now().time_since_epoch().count());
    std::ranges::replace(name, '/', '_');
    return name;
  }();
  return run_folder / kMembersName / kName;
}

bool is_being_merged(const fs::path& run_folder) {
  try {
    return !File(run_folder / kFolderName / kMergeLockName, O_RDWR).try_lock();
  } catch (const std::system_error&) {
    return false;
  }
}

}  // namespace

void open_for_members(const fs::path& run_folder) { fs::create_directories(run_folder / kMembersName); }

bool has_members(const fs::path& run_folder) {
  std::error_code unreadable;
  return fs::is_directory(run_folder / kMembersName, unreadable);
}

size_t count_members(const fs::path& run_folder) {
  return count_entries(run_folder / kMembersName).value_or(0);
}

bool join_members(const fs::path& run_folder) {
  try {
    const File mark(own_mark(run_folder), O_WRONLY | O_CREAT);
    return true;
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::no_such_file_or_directory) throw;
    return false;
  }
}

bool leave_members(const fs::path& run_folder) {
  std::error_code is_gone;
  fs::remove(own_mark(run_folder), is_gone);
  return rmdir((run_folder / kMembersName).c_str()) == 0;
}

void wait_for_last_member(const fs::path& run_folder) {
  constexpr auto kPause = std::chrono::milliseconds(10);
  if (!has_members(run_folder) && !is_being_merged(run_folder)) return;
  // A member that was killed leaves its mark, and the last one takes a moment to start the merge.
  for (int tries = 100; tries > 0 || is_being_merged(run_folder); --tries) {
    std::error_code unreadable;
    if (!has_members(run_folder) && !fs::exists(run_folder / kFolderName, unreadable)) return;
    std::this_thread::sleep_for(kPause);
  }
}

}  // namespace gpuprof::spool
