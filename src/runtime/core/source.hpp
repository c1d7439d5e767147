// A source is one thing that the runtime watches. docs/extending.md shows how to add one.
#pragma once

#include <memory>
#include <vector>

#include "channel/sender.hpp"
#include "common/settings.hpp"
#include "runtime/core/libraries.hpp"

namespace gpuprof::runtime {

// It is never destroyed. What is noexcept may be called in a signal handler.
class Source {
 public:
  virtual ~Source() = default;

  // Before the first import is offered. If it cannot record, the spool gets the reason.
  virtual void start() {}
  // The function that a module is to call in place of one of its imports, or null.
  virtual void* replacement_for(const Import& /*import*/) noexcept { return nullptr; }

  // Each moves more of what it holds back to the spool: what is known by now; what the program has waited
  // for, which may be about to end it; all that has ended, for _exit; and everything, after waiting for it.
  virtual void save() {}
  virtual void save_waited_work() noexcept {}
  virtual void before_abrupt_exit() noexcept {}
  virtual void finish() {}

  // The program has loaded a library; gpuprof has started threads of its own.
  virtual void library_loaded() noexcept {}
  virtual void threads_started() noexcept {}
  virtual void before_exec() noexcept {}
  virtual void after_failed_exec() noexcept {}
  // The program closes these descriptors by `syscall`, as libuv does.
  virtual void before_close(unsigned /*first*/, unsigned /*last*/) noexcept {}
  // From now on it must send the process no signal.
  virtual void stop_signals() noexcept {}

  virtual void before_fork() {}
  virtual void after_fork_in_parent() {}
  // The child gets the first of these two even if the fork ran no handlers.
  virtual void leave_to_parent() noexcept {}
  virtual void go_on_in_child() {}
};

// Those that the rest of the runtime need not know of, less the ones that GPUPROF_WITHOUT names.
std::vector<std::unique_ptr<Source>> make_optional_sources(channel::Sender& spool, const Settings& settings);

}  // namespace gpuprof::runtime
