#pragma once

#include <link.h>

#include <array>
#include <atomic>
#include <mutex>
#include <string>

#include "channel/sender.hpp"

namespace gpuprof::runtime {

// Under an emulator or valgrind only the process itself is told the truth.
std::string executable_path();

// Tells the spooler where the program and its libraries are loaded, and waits until it holds their files.
class ModuleWatcher {
 public:
  // `select_file` may be empty.
  ModuleWatcher(channel::Sender& spool, std::string select_file)
      : spool_(spool), select_file_(std::move(select_file)) {}

  enum class Moment {
    // In a constructor, where new modules may be changed too.
    loading,
    // The same for any library, which the holder of our lock may be loading.
    initialising,
    // In a dlsym, where those that are relocated may be changed.
    looking_up,
    running,
    // Maybe in a signal handler, so it allocates nothing and waits for no lock of gpuprof's.
    exiting
  };
  void record_new_modules(Moment moment);
  // For a process that cannot list its modules.
  void declare_if_unwatched(const link_map& library) noexcept;

  // Whether gpucc has built any.
  bool has_hooks() const { return has_hooks_.load(std::memory_order_relaxed); }

  // Held around a fork.
  std::mutex& mutex() { return mutex_; }

 private:
  struct Known {
    uint64_t begin;
    uint64_t end;
    // Of its name and build id.
    uint64_t hash;
    bool is_prepared;
    bool has_missed_imports;
  };

  // False if its imports have yet to be changed.
  bool record(const dl_phdr_info& object, Moment moment);

  channel::Sender& spool_;
  const std::string select_file_;
  const std::string executable_ = executable_path();
  std::mutex mutex_;
  unsigned long long loads_recorded_ = 0;
  unsigned long long loads_prepared_ = 0;
  uint64_t last_message_ = 0;
  bool has_replaced_ = false;
  std::atomic<bool> has_hooks_ = false;
  size_t known_count_ = 0;
  std::array<Known, 8192> known_;
};

}  // namespace gpuprof::runtime
