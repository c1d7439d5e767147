// How a source records the calls of a library. All but the declarations may be used in a signal handler.
#pragma once

#include <atomic>
#include <string_view>

#include "channel/sender.hpp"
#include "runtime/hooks/hooks.hpp"

namespace gpuprof::runtime {

// Each returns the id that records use.
uint32_t declare_call(channel::Sender& spool, std::string name, events::Paradigm paradigm,
                      events::RegionRole role);
uint32_t declare_call(channel::Sender& spool, spool::CallName call);
events::AttributeId declare_attribute(channel::Sender& spool, events::Attribute attribute);
// For the value of an attribute that is a text. Later ones than the first 50,000 share one.
uint32_t id_of_text(channel::Sender& spool, std::string_view text) noexcept;

// A run's calls are moved together, so a sample inside one would count for the time between them.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local std::atomic<bool> is_in_call_of_run = false;

// 0 if it cannot be read.
uint64_t cpu_nanoseconds_of_thread() noexcept;

bool is_run_open() noexcept;
// For a poll that has failed, and for a call that is no poll.
void forget_answer(uintptr_t question) noexcept;
inline void forget_answers() noexcept {
  if (HookState* const state = gpuprof_hook_state) static_cast<ThreadBuffer*>(state)->poll_answers.clear();
}

// A call that may join a run: see channel/call_run.hpp. It is left once, in one of three ways.
class OpenCall {
 public:
  using Part = channel::CallRun::Part;

  OpenCall() = default;
  // The hooks must be on. While a run is open, nothing is written yet.
  static OpenCall enter(uint32_t call) noexcept;
  // After a pause it also has the thread's CPU time, which tells work between polls from sleep.
  static OpenCall enter_poll(uint32_t call) noexcept;
  // For a call of which only the end will tell whether it is recorded at all.
  static OpenCall enter_later(uint32_t call) noexcept;

  uint32_t call() const { return call_; }
  uint64_t start() const { return start_; }
  bool is_written() const { return is_written_; }
  // For a call that is to have records inside it. Returns whether it has waited for unwind rules.
  bool write_enter(bool shares_path = false) noexcept;

  void leave(std::span<const events::AttributeValue> attributes = {}) noexcept;
  // The time since the last poll is part of the wait too, if it is under a microsecond.
  void leave_fruitless_poll() noexcept { leave_in_run({call_}, true); }
  // For a poll that has succeeded: see PollAnswers. If so, it is to be left as a fruitless one.
  bool repeats_answer(uintptr_t question) const noexcept;
  void leave_in_run(const Part& part) noexcept { leave_in_run(part, false); }

  // For a call that is too short to time. False unless the open run has such a part.
  static bool count_in_run(Part part) noexcept;

 private:
  void write_unless_in_run() noexcept;
  void leave_in_run(Part part, bool is_poll) noexcept;

  uint32_t call_ = 0;
  bool is_written_ = true;
  uint64_t start_ = 0;
};

}  // namespace gpuprof::runtime
