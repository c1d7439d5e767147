#include "tune/driver/build_site.hpp"

#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "common/hash.hpp"
#include "common/message.hpp"
#include "common/text.hpp"
#include "cuda/elf_image.hpp"

namespace gpuprof::tune {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxFiles = 20'000;
constexpr uint64_t kMaxCopiedBytes = 500'000'000;

// Empty if there are too many.
std::optional<std::vector<fs::directory_entry>> files_under(const fs::path& folder) {
  std::vector<fs::directory_entry> files;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied)) {
    if (files.size() == kMaxFiles) return {};
    if (entry.is_symlink() || entry.is_regular_file()) files.push_back(entry);
  }
  std::ranges::sort(files);
  return files;
}

bool is_inside(const fs::path& path, const fs::path& folder) {
  return !fs::weakly_canonical(path).lexically_relative(folder).native().starts_with("..");
}

// Why the builds must stay in the folder, or "".
std::string obstacle_to_copies(const Request& request) {
  const fs::path home = fs::current_path();
  const auto files = files_under(home);
  if (!files) return "it has too many files";
  if (contains(request.build, "..") ||
      (contains(request.command.front(), "/") && !is_inside(fs::absolute(request.command.front()), home)))
    return "the build or the program lies outside it";
  uint64_t bytes = 0;
  for (const fs::directory_entry& file : *files) {
    const std::string name = file.path().filename();
    if (name == "CMakeCache.txt" || name == "config.status" || name == "build.ninja")
      return name + " names its place";
    if (file.is_symlink() && !is_inside(file, home)) return name + " is a link to another";
    if (!file.is_symlink()) bytes += file.file_size();
    if (lower_case(name).ends_with("makefile") && contains(contents_or_empty(file), ".."))
      return name + " reaches outside it";
  }
  return bytes > kMaxCopiedBytes ? "it has " + readable_bytes(bytes) : "";
}

std::string with_words(const char* variable, const std::string& words) {
  const char* const value = std::getenv(variable);
  return value != nullptr ? value + (" " + words) : words;
}

}  // namespace

BuildSite::BuildSite(const Request& request, fs::path copy) : request_(request), copy_(std::move(copy)) {
  if (copy_.empty()) return;
  if (const Ran ran = run_job({{"cp", "-a", "--reflink=auto", home_ / ".", copy_}}); ran.status != 0) {
    fs::remove_all(copy_);
    throw std::runtime_error("copying the folder " + ran.failure());
  }
}

BuildSite::~BuildSite() {
  if (std::error_code ignored; !copy_.empty()) fs::remove_all(copy_, ignored);
}

std::string BuildSite::relocated(std::string text) const {
  return copy_.empty() ? text : replaced(std::move(text), {{home_.string() + "/", copy_.string() + "/"}});
}

Job BuildSite::job() const {
  Job job{.command = request_.command, .folder = copy_.empty() ? home_ : copy_};
  for (std::string& word : job.command) word = relocated(word);
  return job;
}

const BuildSite::Built& BuildSite::build(const Configuration& configuration) {
  if (held_ == configuration) return built_;
  held_ = configuration;
  Job building{{"sh", "-c", relocated(request_.build)}, configuration, job().folder};
  std::string macros;
  for (const auto& [name, value] : configuration) {
    macros += " -D" + name + "=" + value;
    building.command.back() = replaced(building.command.back(), {{"{" + name + "}", value}});
  }
  building.variables["NVCC_APPEND_FLAGS"] = with_words("NVCC_APPEND_FLAGS", macros);
  building.variables["GPUCC_MACROS"] = macros;
  // No source has changed. MAKEFLAGS will not do: under another make it may end in variables.
  building.variables["GNUMAKEFLAGS"] = with_words("GNUMAKEFLAGS", "--always-make");
  building.variables["CCACHE_DISABLE"] = "1";
  const FileTimes before = file_times();
  const Ran ran = run_job(building);
  built_ = {ran.status != 0 ? "the build " + ran.failure() : "", fingerprint(before), ran.seconds};
  if (built_.binary.empty()) built_.binary = text_of(configuration);
  return built_;
}

BuildSite::FileTimes BuildSite::file_times() const {
  const Job own = job();
  std::vector<fs::directory_entry> files =
      files_under(own.folder).value_or(std::vector<fs::directory_entry>());
  if (!files.empty()) files.emplace_back(own.folder / own.command.front());
  FileTimes times;
  for (const fs::directory_entry& file : files) {
    if (file.is_regular_file() && !is_inside(file, request_.folder))
      times.emplace(file.path().lexically_normal(), file.last_write_time());
  }
  return times;
}

// Of what the build wrote. Of a program only the code and the data count, as nvcc names its temporary files
// in the symbols, and the line tables name the folder.
std::string BuildSite::fingerprint(const FileTimes& before) const {
  std::string hashes;
  for (const auto& [file, time] : file_times()) {
    if (const auto old = before.find(file); old != before.end() && old->second == time) continue;
    const std::string bytes = contents_or_empty(file);
    if (!bytes.starts_with(ELFMAG)) hashes += std::to_string(hash_of(bytes));
    for (const char* kind :
         {".text", ".rodata", ".data", ".nv_fatbin", "__nv_relfatbin", ".nv.constant", ".nv.global"}) {
      for (const std::string_view section : cuda::sections_beginning(bytes, kind))
        hashes += std::to_string(hash_of(section));
    }
  }
  return hashes.empty() ? "" : fmt::format("{:016x}", hash_of(hashes));
}

std::deque<BuildSite> build_sites(const Request& request, size_t count) {
  std::deque<BuildSite> sites;
  const std::string why = count > 1 ? obstacle_to_copies(request) : "";
  if (!why.empty()) tell_user("building in this folder, one build at a time, as " + printable(why));
  if (count == 1 || !why.empty()) sites.emplace_back(request, "");
  while (count > 1 && why.empty() && sites.size() < count) {
    std::string copy = temporary_folder() / "gpuprof-tune-XXXXXX";
    if (mkdtemp(copy.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(), "cannot make " + copy);
    sites.emplace_back(request, copy);
  }
  return sites;
}

}  // namespace gpuprof::tune
