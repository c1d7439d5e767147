#include "spool/run_folder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <system_error>

#include "common/text.hpp"
#include "spool/format.hpp"

namespace gpuprof::spool {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxEarlierRuns = 100'000;

bool holds_results(const fs::path& folder) {
  return fs::exists(folder / "traces.otf2") || fs::exists(folder / "traces") ||
         fs::exists(folder / "traces.def") || fs::exists(folder / kProfilesName);
}

bool make_spool_folder(const fs::path& path, const std::string& spool_dir) {
  std::error_code error;
  if (spool_dir.empty()) {
    const bool made = fs::create_directory(path, error);
    if (error) throw std::system_error(error, "cannot write to the folder " + path.parent_path().string());
    return made;
  }
  fs::create_directories(spool_dir, error);
  std::string target = fs::absolute(spool_dir) / (std::string(kSpoolDirPrefix) + "XXXXXX");
  if (mkdtemp(target.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(),
                            "cannot write to GPUPROF_SPOOL_DIR, " + spool_dir);
  fs::create_directory_symlink(target, path, error);
  if (error) fs::remove(target);
  if (error && error != std::errc::file_exists)
    throw std::system_error(error, "cannot write to the folder " + path.parent_path().string());
  return !error;
}

// Of several processes, only one can make the spool folder.
bool claim(const fs::path& folder, const std::string& spool_dir) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw std::system_error(error, "cannot write to the folder " + folder.string());
  if (holds_results(folder) || fs::is_symlink(folder / kFolderName) ||
      !make_spool_folder(folder / kFolderName, spool_dir))
    return false;
  // Another run may have come and gone between the steps above.
  if (!holds_results(folder)) return true;
  remove_spools(folder);
  return false;
}

}  // namespace

std::string name_with_time(const std::string& program) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 32> time{};
  if (localtime_r(&now, &local) != nullptr) std::strftime(time.data(), time.size(), "%Y%m%d-%H%M%S", &local);
  return fs::path(program).filename().string() + "-" + time.data();
}

fs::path wanted_run_folder(const std::string& wanted, const std::string& program) {
  const bool wants_one_inside = wanted.empty() || fs::path(wanted).filename() == ".";
  return fs::absolute(wants_one_inside ? fs::path(wanted) / ("gpuprof-" + name_with_time(program))
                                       : fs::path(wanted));
}

fs::path claim_run_folder(const std::string& wanted, const std::string& spool_dir,
                          const std::string& program) {
  std::string base = fs::weakly_canonical(wanted_run_folder(wanted, program));
  while (base.size() > 1 && base.back() == '/') base.pop_back();
  for (int earlier = 0; earlier <= kMaxEarlierRuns; ++earlier) {
    fs::path folder = earlier == 0 ? base : base + "." + std::to_string(earlier);
    if (claim(folder, spool_dir)) return folder;
  }
  throw std::runtime_error("there are more than " + std::to_string(kMaxEarlierRuns) + " runs named " + base);
}

File create_spool(const fs::path& run_folder, uint64_t pid) {
  for (int earlier = 0;; ++earlier) {
    const fs::path path =
        run_folder / kFolderName /
        (std::to_string(pid) + (earlier > 0 ? "-" + std::to_string(earlier) : "") + kExtension);
    try {
      return {path, O_RDWR | O_CREAT | O_EXCL};
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::file_exists) throw;
    }
  }
}

// By process id, which is mostly the order in which they started.
std::vector<fs::path> spools_of(const fs::path& run_folder) {
  std::vector<fs::path> spools;
  for (const fs::directory_entry& entry : fs::directory_iterator(run_folder / kFolderName)) {
    if (entry.path().extension() == kExtension) spools.push_back(entry.path());
  }
  std::ranges::sort(spools, {}, [](const fs::path& path) {
    return std::pair(std::strtoull(path.filename().c_str(), nullptr, 10), path.stem());
  });
  return spools;
}

void remove_spool(const fs::path& spool) {
  if (fs::is_symlink(spool) && fs::read_symlink(spool).filename().string().starts_with(kSpoolDirPrefix))
    fs::remove(fs::read_symlink(spool));
  fs::remove(spool);
}

// Only what we made goes: the folder may be the user's own, or a link to one.
void remove_spools(const fs::path& run_folder, std::optional<File> merge_lock) {
  const fs::path folder = run_folder / kFolderName;
  for (const fs::path& spool : spools_of(run_folder)) remove_spool(spool);
  fs::remove_all(folder / kModulesName);
  for (const char* name : {kJobName, kToldName, kMergeLockName}) fs::remove(folder / name);
  // NFS keeps a file that is open, and so its folder. From here on another merge may be doing the same.
  merge_lock.reset();
  std::error_code ignored;
  const fs::path target = fs::read_symlink(folder, ignored);
  if (target.filename().string().starts_with(kSpoolDirPrefix)) fs::remove(target, ignored);
  fs::remove(folder, ignored);
}

void release_run_folder(const fs::path& run_folder) {
  std::error_code not_empty;
  if (fs::exists(run_folder / kFolderName) && spools_of(run_folder).empty()) remove_spools(run_folder);
  fs::remove(run_folder / kProfilesName, not_empty);
  fs::remove(run_folder, not_empty);
}

void keep_only_profiles(const fs::path& run_folder) {
  fs::create_directories(run_folder / kProfilesName);
  remove_spools(run_folder);
}

bool holds_only_profiles(const fs::path& run_folder) {
  return !describe_profiles(run_folder).empty() && !fs::exists(run_folder / "traces.otf2") &&
         (!fs::exists(run_folder / kFolderName) || spools_of(run_folder).empty());
}

std::string describe_profiles(const fs::path& run_folder) {
  const fs::path folder = run_folder / kProfilesName;
  uint64_t bytes = 0;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().extension() != ".json") continue;
    if (const uint64_t size = entry.file_size(error); !error) bytes += size;
  }
  return bytes == 0 ? "" : "wrote " + folder.string() + " (" + readable_bytes(bytes) + ")";
}

std::string host_name() {
  std::array<char, 256> host{};
  return gethostname(host.data(), host.size() - 1) == 0 ? host.data() : "unknown";
}

Process describe_process(uint64_t pid, std::string executable, std::vector<std::string> arguments) {
  return {pid, host_name(), std::move(executable), std::move(arguments)};
}

}  // namespace gpuprof::spool
