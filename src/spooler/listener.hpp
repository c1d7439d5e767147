#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "channel/address.hpp"
#include "channel/layout.hpp"
#include "common/file.hpp"

namespace gpuprof::spooler {

// A thread that greets the programs that the family starts, and wakes the spooler when a process dies.
class Listener {
 public:
  Listener(std::string run, channel::Greeting greeting, channel::Futex& work);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  void watch(const ProcessStatus& process);
  void forget(pid_t process);
  // Null unless the process has lent it.
  std::shared_ptr<File> memory_of(pid_t process);
  // Since the last call.
  bool has_seen_death() { return has_seen_death_.exchange(false); }

  // Returns once the other end has attached the family's segment, or has gone.
  void greet(int socket) const;
  // While it is held nobody is greeted.
  std::unique_lock<std::mutex> hold() { return std::unique_lock(mutex_); }
  // For the holder: nobody is greeted ever again.
  void close() { watched_.clear(); }

 private:
  struct Watched {
    std::optional<File> socket;
    std::optional<File> death;
  };

  void poll_for(const File& file, pid_t process) const;
  void serve();

  const std::string run_;
  const channel::Greeting greeting_;
  channel::Futex& work_;
  const File poll_;
  const File stop_;
  std::atomic<bool> has_seen_death_ = false;
  std::mutex mutex_;
  std::map<pid_t, Watched> watched_;
  std::map<pid_t, std::shared_ptr<File>> memories_;
  std::thread thread_;
};

}  // namespace gpuprof::spooler
