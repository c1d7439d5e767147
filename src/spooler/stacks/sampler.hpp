#pragma once

#include <atomic>
#include <chrono>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "channel/stacks/block.hpp"
#include "spool/records.hpp"
#include "spool/writer.hpp"
#include "spooler/receiver.hpp"
#include "spooler/stacks/block_causes.hpp"
#include "spooler/stacks/sample_log.hpp"
#include "spooler/stacks/thread_watch.hpp"
#include "spooler/stacks/unwinder.hpp"

namespace gpuprof::spooler {

// The spooler's part in sampling one process, on a thread of its own. It answers the process's requests for
// rules, keeps its perf events, collects its samples, and looks at the threads that are blocked, which no
// signal may wake.
class Sampler {
 public:
  struct Module {
    spool::Module description;
    // Where it can be read as it was loaded.
    std::string file;
  };

  // `root` is the first process of the run. A program `may_exec_unseen` if it does that without the C
  // library.
  Sampler(const Receiver& receiver, channel::StackBlock& block, const std::vector<Module>& modules,
          const ProcessStatus& root, bool may_exec_unseen);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  ~Sampler() { stop(); }

  // It is known to the process when this returns.
  void add_module(const Module& module);
  // Hands over what it has. Without `everything` it leaves what tells only that nothing has changed.
  void write(spool::Writer& spool, bool everything);
  // It collects the last samples.
  void stop();

 private:
  using Clock = std::chrono::steady_clock;

  struct Thread {
    explicit Thread(const channel::SampledThread& shared, pid_t process);

    const spool::Thread description;
    ThreadWatch watch;
    SampleLog log;
    // One that only ever waits is left out.
    bool has_run;
    bool is_announced = false;
    ThreadWatch::Usage usage{};
    std::optional<ThreadWatch::Block> block{};
    uint64_t holder = 0;
    Clock::time_point sampled_at = Clock::now();
    Clock::time_point checked_at{};
    // Until then it is looked at as often as it is sampled, as it runs and blocks in turns.
    Clock::time_point is_restless_until{};
    bool is_refused = false;
    // Its CPU time when it last had had a signal, and that outside the kernel when it first had had none
    // since.
    uint64_t signalled_at = 0;
    std::optional<uint64_t> silent_since{};
    // Where it waited before it first ran.
    struct Wait {
      uint64_t ticks, cpu_nanoseconds, flags;
      std::vector<uint64_t> frames;
    };
    std::optional<Wait> first_wait{};
  };
  struct Place {
    explicit Place(channel::SampledThread& its_own) : shared(its_own) {}

    channel::SampledThread& shared;
    std::optional<Thread> thread{};
  };

  void serve();
  void answer_requests();
  void take_new_places();
  // Returns whether to look again soon.
  bool visit(Place& place, bool looks_at_all, std::unique_lock<std::mutex>& lock);
  void collect(channel::SampledThread& shared, Thread& thread);
  void look_if_blocked(channel::SampledThread& shared, Thread& thread);
  void check_signal(channel::SampledThread& shared, Thread& thread);
  void keep_perf_event(channel::SampledThread& shared, Thread& thread, std::unique_lock<std::mutex>& lock);
  void close_perf_event(channel::SampledThread& shared, Thread& thread);
  void retire(Place& place);
  void tell_of_clock(int refusal);
  void note_once(bool& was_noted, std::string text);

  const Receiver& receiver_;
  channel::StackBlock& block_;
  const uint64_t period_;
  const pid_t process_;
  const bool may_exec_unseen_;
  std::atomic<bool> is_stopping_ = false;

  std::mutex mutex_;
  BlockCauses causes_;
  Unwinder unwinder_;
  std::list<Place> places_;
  channel::Address newest_place_ = 0;
  Clock::time_point changed_at_ = Clock::now();
  // What is yet to be written.
  std::vector<spool::Packet> packets_;
  std::vector<std::pair<spool::Thread, std::vector<spool::Record>>> of_ended_threads_;
  bool has_told_of_perf_ = false;
  bool has_told_of_refusal_ = false;
  bool has_told_of_blindness_ = false;
  bool has_told_of_silence_ = false;
  std::thread thread_;
};

}  // namespace gpuprof::spooler
