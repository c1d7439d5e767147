#include "profile/file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>

#include "common/file.hpp"
#include "profile/json.hpp"

namespace gpuprof::profile {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kMaxBytes = uint64_t{1} << 30U;

void require(bool holds, const char* fault) {
  if (!holds) throw std::runtime_error(std::string("it is damaged: ") + fault);
}

void check_indexes(const Profile& profile) {
  require(profile.ticks_per_second > 0, "its clock has no ticks");
  require(!profile.paths.empty(), "it has no root path");
  for (PathId id = kRoot + 1; id < profile.paths.size(); ++id) {
    require(profile.paths[id].parent < id, "a path comes before its parent");
    require(profile.paths[id].region < profile.regions.size(), "a path names a region that is not there");
  }
  for (const LineProfile& line : profile.lines)
    require(line.kernel < profile.regions.size(), "a line names a region that is not there");
  for (const HostLine& line : profile.host_lines)
    require(line.region < profile.regions.size(), "a line names a region that is not there");
  for (const InstructionProfile& instruction : profile.instructions)
    require(instruction.line < profile.lines.size(), "an instruction names a line that is not there");
  for (const BlockProfile& blocks : profile.blocks) {
    require(blocks.kernel < profile.regions.size() && blocks.process < profile.processes.size(),
            "thread blocks name a region or a process that is not there");
    require(blocks.launches > 0, "thread blocks have no launch");
  }
  for (const LocationProfile& location : profile.locations) {
    require(location.process < profile.processes.size(), "a location names a process that is not there");
    for (const auto& [path, measures] : location.paths) {
      require(path < profile.paths.size(), "a location names a path that is not there");
      require(std::ranges::is_sorted(measures.geometries, {}, &LaunchGroup::geometry),
              "a kernel's geometries are out of order");
      require(measures.counts.size() <= profile.counters.size(), "a path has more counts than counters");
    }
  }
}

}  // namespace

fs::path file_of(const fs::path& run, const Process& process) {
  std::string host = process.host;
  std::ranges::replace(host, '/', '_');
  return run / kFolderName / (host + "-" + std::to_string(process.pid.value_or(0)) + ".json");
}

std::vector<fs::path> files_in(const fs::path& run) {
  std::vector<fs::path> files;
  if (!fs::is_directory(run / kFolderName)) return files;
  for (const fs::directory_entry& entry : fs::directory_iterator(run / kFolderName)) {
    if (entry.path().extension() == ".json") files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

void save(const Profile& profile, const fs::path& file) {
  const std::string text = to_json(profile);
  if (file.has_parent_path()) fs::create_directories(file.parent_path());
  const fs::path draft = file.string() + ".new";
  try {
    {
      const File out(draft, O_WRONLY | O_CREAT | O_TRUNC);
      out.append(std::as_bytes(std::span(text)));
      // A network file system may report a full disk only now.
      if (fdatasync(out.descriptor()) != 0 && errno != EINVAL)
        throw std::system_error(errno, std::generic_category(), "cannot write " + draft.string());
    }
    fs::rename(draft, file);
  } catch (const std::exception&) {
    unlink(draft.c_str());
    throw;
  }
}

Profile load(const fs::path& file) {
  const File in(file, O_RDONLY | O_NONBLOCK);
  try {
    if (!fs::is_regular_file(file)) throw std::runtime_error("it is not a file");
    if (in.size() > kMaxBytes) throw std::runtime_error("it is larger than 1 GiB, the limit for a profile");
    std::string text(in.size(), '\0');
    require(in.read_at(0, std::as_writable_bytes(std::span(text))), "it was cut short");
    Profile profile = from_json(text);
    check_indexes(profile);
    return profile;
  } catch (const std::runtime_error& error) {
    throw std::runtime_error("cannot read the profile " + file.string() + ": " + error.what());
  }
}

}  // namespace gpuprof::profile
