#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "channel/stacks/block.hpp"
#include "channel/stacks/walk.hpp"
#include "spool/records.hpp"
#include "spooler/stacks/process_memory.hpp"
#include "symbols/unwind_tables.hpp"

namespace gpuprof::spooler {

// Walks the stacks of a sampled process from outside, and leaves all that it learns in the process's tables.
class Unwinder {
 public:
  // `describe` gets each code object of Python's before any frame names it.
  Unwinder(channel::StackBlock& block, pid_t process, std::function<void(spool::PythonCode)> describe);

  // `file` is where it can be read as it was loaded.
  void add_module(const spool::Module& module, std::string file);
  bool can_read_memory() const { return memory_.is_readable(); }

  // The thread must stand still. With `self`, its pthread_t, Python's state for it is looked for.
  const channel::Stack& walk(channel::StackStart start, channel::Address self = 0);
  channel::Stack walk(const channel::StackCopy& copy);

  // What a StackWalk needs.
  uint64_t read(channel::Address address) { return memory_.word_at(address); }
  uint64_t read_stack(channel::Address address) { return read(address); }
  uint64_t read_python(channel::Address address) { return read(address); }
  channel::UnwindRule rule_at(channel::Address address);
  uint32_t id_of_code(channel::Address code, uint64_t key);
  static bool has_given_up() { return false; }

 private:
  struct Module {
    channel::Address begin;
    uint64_t load_bias;
    std::string file;
    channel::UnwindRule::Owner owner;
    std::optional<symbols::UnwindTables> tables{};
  };

  void forget_rules();

  channel::StackBlock& block_;
  ProcessMemory memory_;
  const std::function<void(spool::PythonCode)> describe_;
  // By their ends.
  std::map<channel::Address, Module> modules_;
  size_t rules_used_ = 1;
  uint32_t last_code_ = 0;
  channel::Stack stack_{};
};

}  // namespace gpuprof::spooler
