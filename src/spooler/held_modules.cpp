#include "spooler/held_modules.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <optional>

#include "common/hash.hpp"
#include "spool/format.hpp"

namespace gpuprof::spooler {
namespace {

namespace fs = std::filesystem;

// The same on all hosts that share the file, and another once it has been written or replaced.
std::string name_of_copy(const struct stat& file) {
  const std::array<uint64_t, 4> traits = {file.st_ino, static_cast<uint64_t>(file.st_size),
                                          static_cast<uint64_t>(file.st_mtim.tv_sec),
                                          static_cast<uint64_t>(file.st_mtim.tv_nsec)};
  return std::to_string(hash_of(object_bytes(traits), 0));
}

std::string name_of_copy(const fs::path& path) {
  struct stat file {};
  return stat(path.c_str(), &file) == 0 ? name_of_copy(file) : "";
}

fs::path in_proc(pid_t process, const std::string& entry) {
  return fs::path("/proc") / std::to_string(process) / entry;
}

// The kernel's name for the mapping holds even if the library was loaded by a relative path from a folder
// that the program has since left.
std::string absolute_path(pid_t process, const channel::LoadedModule& loaded, std::string_view name) {
  if (name.starts_with('/') && !name.starts_with("/proc/")) return std::string(name);
  std::error_code error;
  for (const auto& mapping : fs::directory_iterator(in_proc(process, "map_files"), error)) {
    const uint64_t begin = std::strtoull(mapping.path().filename().c_str(), nullptr, 16);
    if (begin < loaded.begin || begin >= loaded.end) continue;
    if (fs::path target = fs::read_symlink(mapping, error); !error) return target;
  }
  return (fs::read_symlink(in_proc(process, "cwd"), error) / name).lexically_normal();
}

// A library that is loaded from a descriptor may have no other name.
fs::path path_to_open(pid_t process, std::string_view name, const std::string& absolute) {
  constexpr std::string_view kOwn = "/proc/self/";
  if (name.starts_with(kOwn)) return in_proc(process, std::string(name.substr(kOwn.size())));
  return absolute;
}

// Of many ranks only one copies it. Without the copy the merge reads the module itself, so a failure is none.
void copy_once(const File& file, const fs::path& copy) {
  const fs::path unfinished = copy.string() + ".part";
  std::error_code ignored;
  fs::create_directory(copy.parent_path(), ignored);
  if (fs::exists(copy, ignored)) return;
  std::optional<File> target;
  try {
    // The last of a disk's room is for the program's own files and for the spool.
    constexpr uint64_t kRoomPerByte = 10;
    if (fs::space(copy.parent_path()).available / kRoomPerByte < file.size()) return;
    target.emplace(unfinished, O_WRONLY | O_CREAT | O_EXCL);
    target->append(file);
    fs::rename(unfinished, copy);
  } catch (const std::runtime_error&) {
    if (target) fs::remove(unfinished, ignored);
  }
}

fs::path folder_of_copies(const fs::path& run_folder) {
  return run_folder / spool::kFolderName / spool::kModulesName;
}

}  // namespace

spool::Module HeldModules::hold(pid_t process, const channel::LoadedModule& loaded, std::string_view name) {
  spool::Module module{
      absolute_path(process, loaded, name),
      {loaded.build_id.data(), std::min<size_t>(loaded.build_id_bytes, loaded.build_id.size())},
      loaded.load_bias,
      loaded.begin,
      loaded.end,
      loaded.ticks};
  try {
    const fs::path path = path_to_open(process, name, module.path);
    const std::string copy = name_of_copy(path);
    if (copy.empty()) return module;
    if (!held_.contains(copy)) held_.emplace(copy, Held{File(path, O_RDONLY)});
    Held& held = held_.at(copy);
    held.is_hooked |= loaded.is_hooked;
    module.copy =
        has_spools_ ? copy : in_proc(getpid(), "fd/" + std::to_string(held.file.descriptor())).string();
  } catch (const std::system_error&) {
    // The merge cannot read it either, and says so if it matters.
  }
  return module;
}

std::string HeldModules::file_of(const spool::Module& module) const {
  if (!has_spools_) return module.copy;
  const auto found = held_.find(module.copy);
  return found != held_.end() ? "/proc/self/fd/" + std::to_string(found->second.file.descriptor()) : "";
}

void HeldModules::start_copying(const fs::path& run_folder) {
  if (!has_spools_ ||
      (copying_.valid() && copying_.wait_for(std::chrono::seconds(0)) != std::future_status::ready))
    return;
  std::vector<std::pair<const File*, fs::path>> copies;
  for (auto& [name, held] : held_) {
    if (!held.is_hooked || held.is_copied) continue;
    held.is_copied = true;
    copies.emplace_back(&held.file, folder_of_copies(run_folder) / name);
  }
  if (copies.empty()) return;
  copying_ = std::async(std::launch::async, [copies] {
    for (const auto& [file, copy] : copies) copy_once(*file, copy);
  });
}

void HeldModules::copy(const fs::path& run_folder, bool hooked_too) {
  wait();
  for (const auto& [name, held] : held_) {
    struct stat now {};
    const bool is_as_loaded = fstat(held.file.descriptor(), &now) == 0 && name_of_copy(now) == name;
    if (has_spools_ && is_as_loaded &&
        ((hooked_too && held.is_hooked) || name_of_copy(held.file.path()) != name))
      copy_once(held.file, folder_of_copies(run_folder) / name);
  }
}

void HeldModules::wait() {
  if (copying_.valid()) copying_.get();
  for (auto& [name, held] : held_) held.is_copied = false;
}

}  // namespace gpuprof::spooler
