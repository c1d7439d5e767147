#pragma once

#include <map>
#include <memory>

#include "common/process_status.hpp"
#include "spooler/receiver.hpp"
#include "spooler/run.hpp"
#include "spooler/signal_notices.hpp"
#include "spooler/stacks/sampler.hpp"
#include "spooler/throttle_review.hpp"
#include "symbols/sections.hpp"

namespace gpuprof::spooler {

// What a forked child knows without saying it again: its parent's modules, names and call stacks.
struct Heritage {
  spool::Process process;
  Run* run = nullptr;
  // Each with the position of its message.
  std::vector<std::pair<uint64_t, spool::Packet>> definitions{};
  std::shared_ptr<const Heritage> parent{};
  uint64_t inherited_bytes = 0;
  bool is_recorded = false;

  // Those from before `position`, oldest first.
  void for_each_definition(uint64_t position, const std::function<void(const spool::Packet&)>& visit) const;
};

// What the processes of a family share.
struct Family {
  Family(const ProcessStatus& first, Settings given)
      : root(first), settings(std::move(given)), modules(settings.mode == Mode::trace) {}

  const ProcessStatus root;
  const Settings settings;
  HeldModules modules;
  std::list<Run> runs;
};

// One recorded program in one process. Apart from its receiver, it is for one thread at a time.
class Process {
 public:
  Process(channel::Segment segment, Family& family, std::shared_ptr<Heritage> heritage);

  Receiver& receiver() { return receiver_; }
  channel::ProcessBlock& block() const { return receiver_.block(); }
  const ProcessStatus& status() const { return status_; }
  const std::shared_ptr<Heritage>& heritage() const { return heritage_; }

  Run& run() const;

  // A forked child has none until it records something, and most only call exec.
  void begin_recording();
  // See bystanders.hpp. Then it has no spool, and its records wait in its own memory.
  bool is_bystander() const {
    return recording_ == nullptr && !has_failed_ && block().is_bystander && !block().is_stopped;
  }
  // Which of two bystanders has the better claim to be what the command is about.
  std::pair<bool, uint64_t> importance() const;
  // Null if there is nothing to write to.
  std::shared_ptr<spool::Writer> spool() const;

  void serve();
  // Puts all that has been recorded so far in the spool.
  void save();
  // It has said that it is finished, or it is gone.
  void end();
  bool has_kernels() const { return program_has_section(".nv_fatbin"); }
  // Once it has ended. A Go program announces no exit.
  bool was_killed() const { return block().ending == channel::Ending::none && (was_signalled_ || !is_go()); }
  // For a bystander that has ended, if no other process was recorded.
  void record_after_all();

  ThrottleReview throttle_review;

 private:
  void serve(channel::MessageKind kind, std::span<const std::byte> payload, uint64_t end);
  void add(spool::Packet packet, uint64_t end);
  void write(const std::vector<Receiver::Mark>& marks);
  void report_counters(spool::Writer& spool);
  bool has_computed() const;
  bool has_worked_for_parent() const;
  bool is_go() const { return program_has_section(symbols::kSectionOfGo); }
  bool program_has_section(std::string_view name) const;
  void start_sampling(channel::Address address);
  void write_ending();
  void expect_job();
  void join_job(const channel::JobRank& rank);

  Receiver receiver_;
  Family& family_;
  const ProcessStatus status_;
  const std::shared_ptr<Heritage> heritage_;
  const spool::ClockSample first_sample_;
  Recording* recording_ = nullptr;
  bool has_failed_ = false;
  bool was_signalled_ = false;
  std::vector<spool::Packet> early_packets_;
  std::map<channel::ClosingRemark, spool::Packet> closing_remarks_;
  size_t throttled_reported_ = 0;
  std::optional<channel::Rendezvous> rendezvous_;
  // Its CPU time, which an exec does not set back.
  const uint64_t first_cpu_nanoseconds_;
  uint64_t cpu_nanoseconds_ = 0;
  std::optional<spool::ClockSample> last_sample_;
  std::optional<Sampler> sampler_;
  std::optional<SignalNotices> signal_notices_;
};

}  // namespace gpuprof::spooler
