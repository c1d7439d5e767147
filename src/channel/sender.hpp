#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "channel/layout.hpp"

namespace gpuprof::channel {

// A recorded process's end of the channel to its spooler. Any thread may use it, and it must never be
// destroyed. Once the spooler is gone it drops what it is given. What is noexcept allocates nothing.
class Sender {
 public:
  struct Traits {
    bool may_become_rank;
    bool is_bystander;
    bool is_sampled;
  };
  // Throws if the spooler does not take the process.
  Sender(FamilyBlock& family, Traits traits);

  // From now on the process belongs in the run, and so do those that it forks.
  void take_part() noexcept { block_->is_bystander = traits_.is_bystander = false; }

  void add(spool::Packet packet);
  // For what only the end of the process makes true. It replaces the last of its kind.
  void add_at_end(ClosingRemark kind, std::optional<spool::Packet> packet);

  // It is held for post(), and around a fork.
  std::mutex& mutex() { return mutex_; }
  // Returns the position to give wait_until_served().
  uint64_t post(MessageKind kind, std::span<const std::byte> first,
                std::span<const std::byte> second = {}) noexcept;
  bool wait_until_served(uint64_t position) noexcept;
  // Both, under the lock.
  bool ask(MessageKind kind, std::span<const std::byte> payload = {}) noexcept;

  // These two take no lock. `what` is known by its address, so it must be static.
  void count_loss(const char* what) noexcept;
  void report_throttled(size_t index, const spool::Throttled& function) noexcept;

  // Gives the spooler this descriptor of the process's memory, which it might not be allowed to open.
  bool lend_memory(int descriptor) noexcept;

  // Zeroed memory that the spooler can read, or null. One thread at a time may call it.
  std::byte* allocate(size_t bytes) noexcept;

  ProcessBlock& block() const { return *block_; }
  const ProcessStatus& spooler() const { return family_.spooler; }
  bool takes_events() const { return is_open_ && !block_->is_stopped; }
  void note_kill(pid_t process) noexcept {
    family_.kills[family_.kill_count++ % family_.kills.size()] =
        uint64_t{block_->serial} << 32U | static_cast<uint32_t>(process);
  }
  void wake_spooler() noexcept { family_.work.wake(1); }

  // False if the spooler is gone first.
  template <class Condition>
  bool await(Condition holds) noexcept {
    for (bool has_woken = false; is_open_; has_woken = true) {
      const uint32_t seen = block_->progress.changes();
      if (holds()) return true;
      if (!has_woken) wake_spooler();
      if (!block_->progress.wait(seen, std::chrono::milliseconds(50))) check_spooler();
    }
    return false;
  }

  // For the child of a fork, which gets a spool of its own. False if it cannot be recorded.
  bool reopen_in_child() noexcept;

 private:
  bool open(uint32_t forked_from) noexcept;
  bool add_arena(size_t bytes) noexcept;
  void write(std::span<const std::byte> bytes) noexcept;
  void check_spooler() noexcept;

  FamilyBlock& family_;
  Traits traits_;
  ProcessBlock* block_ = nullptr;
  std::atomic<bool> is_open_ = false;

  std::mutex mutex_;
  std::vector<std::byte> encoded_;
  // A child goes by these, as the block is still its parent's.
  uint64_t written_ = 0;
  uint32_t serial_ = 0;
  bool has_lent_memory_ = false;
  std::array<std::span<std::byte>, std::tuple_size_v<decltype(ProcessBlock::arenas)>> arenas_{};

  std::span<std::byte> unallocated_;
  std::array<std::atomic<const char*>, std::tuple_size_v<decltype(ProcessBlock::losses)>> loss_names_{};
};

}  // namespace gpuprof::channel
