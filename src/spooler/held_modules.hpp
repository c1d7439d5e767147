#pragma once

#include <future>
#include <map>
#include <memory>

#include "channel/layout.hpp"
#include "common/file.hpp"

namespace gpuprof::spooler {

// Keeps the files of the recorded programs and libraries open from their loading, so that their functions can
// be named after they have been rebuilt or removed.
class HeldModules {
 public:
  // Without spools nothing is copied, and a module's copy is the file as this process holds it.
  explicit HeldModules(bool has_spools) : has_spools_(has_spools) {}

  // `name` is the loader's. The process must be waiting, with the module loaded.
  spool::Module hold(pid_t process, const channel::LoadedModule& loaded, std::string_view name);

  // Where this process can read a module that hold() gave.
  std::string file_of(const spool::Module& module) const;

  // Both copy into the run's folder. This one takes the modules with hooks, in the background.
  void start_copying(const std::filesystem::path& run_folder);
  // This one takes those that have changed, and with `hooked_too` those that a rebuild may yet change.
  void copy(const std::filesystem::path& run_folder, bool hooked_too);
  // Before the folder is given up.
  void wait();

 private:
  struct Held {
    File file;
    bool is_hooked = false;
    bool is_copied = false;
  };

  const bool has_spools_;
  // By the name of the copy.
  std::map<std::string, Held> held_;
  std::future<void> copying_;
};

}  // namespace gpuprof::spooler
