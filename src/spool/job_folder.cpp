#include "spool/job_folder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <system_error>

#include "common/text.hpp"
#include "spool/format.hpp"
#include "spool/writer.hpp"

namespace gpuprof::spool {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRankPrefix = "rank-";
// Far above any machine's, and low enough that a damaged file cannot ask for all memory.
constexpr uint64_t kMaxRanks = 1U << 24U;

}  // namespace

bool declare_job(const fs::path& run_folder, const Job& job) {
  const std::string line = std::to_string(job.size) + " " + job.library + (job.is_mixed ? " mixed\n" : "\n");
  try {
    File(run_folder / kFolderName / kJobName, O_WRONLY | O_CREAT | O_EXCL)
        .append(std::as_bytes(std::span(line)));
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::file_exists) throw;
    return false;
  }
  return true;
}

std::optional<Job> job_of(const fs::path& run_folder) {
  const fs::path path = run_folder / kFolderName / kJobName;
  if (!fs::exists(path)) return {};
  const std::string line = contents_or_empty(path);
  const std::vector<std::string_view> words = list_items(line);
  const uint64_t size = words.size() >= 2 ? parse_unsigned(words[0]).value_or(0) : 0;
  if (size == 0 || size > kMaxRanks)
    throw std::runtime_error(path.string() + " is damaged: it should read such as \"4 openmpi\" for 4 ranks");
  return Job{static_cast<uint32_t>(size), std::string(words[1]), words.back() == "mixed"};
}

fs::path rank_spool_path(const fs::path& run_folder, const RankSpool& spool) {
  std::string name = std::string(kRankPrefix) + std::to_string(spool.rank) + "@" + spool.host + kExtension;
  std::ranges::replace(name, '/', '_');
  return run_folder / kFolderName / name;
}

std::optional<RankSpool> rank_of_spool(const fs::path& spool) {
  const std::string name = spool.stem();
  const size_t at = name.find('@');
  if (!name.starts_with(kRankPrefix) || at == std::string::npos) return {};
  const std::optional<uint64_t> rank =
      parse_unsigned(name.substr(kRankPrefix.size(), at - kRankPrefix.size()));
  if (!rank || *rank >= kMaxRanks) return {};
  return RankSpool{static_cast<uint32_t>(*rank), name.substr(at + 1)};
}

File create_rank_spool(const fs::path& path, const std::string& spool_dir) {
  // If this host does not share the folder with rank 0's, the recording is still kept.
  std::error_code shown_below;
  fs::create_directories(path.parent_path(), shown_below);
  if (spool_dir.empty()) return Writer::create(path);
  fs::create_directories(spool_dir, shown_below);
  std::string target = fs::absolute(spool_dir) / (std::string(kSpoolDirPrefix) + "XXXXXX");
  const int made = mkostemp(target.data(), O_CLOEXEC);
  if (made < 0)
    throw std::system_error(errno, std::generic_category(),
                            "cannot write to GPUPROF_SPOOL_DIR, " + spool_dir);
  close(made);
  std::error_code error;
  fs::create_symlink(target, path, error);
  if (!error) return {target, O_RDWR};
  fs::remove(target);
  throw std::system_error(error, "cannot write to the folder " + path.parent_path().string());
}

void bring_into_run_folder(const fs::path& spool) {
  if (!fs::is_symlink(spool)) return;
  const fs::path target = fs::read_symlink(spool);
  if (!target.filename().string().starts_with(kSpoolDirPrefix)) return;
  const fs::path beside = spool.parent_path() / target.filename();
  try {
    fs::copy_file(target, beside, fs::copy_options::overwrite_existing);
  } catch (const fs::filesystem_error&) {
    fs::remove(beside);
    throw;
  }
  fs::rename(beside, spool);
  fs::remove(target);
}

}  // namespace gpuprof::spool
