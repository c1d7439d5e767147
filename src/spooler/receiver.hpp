#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "channel/layout.hpp"
#include "channel/segment.hpp"
#include "spool/writer.hpp"

namespace gpuprof::spooler {

// The spooler's end of one process's channel. A program may have scribbled on that memory, so no address or
// size in it is trusted.
class Receiver {
 public:
  explicit Receiver(channel::Segment first);
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;
  ~Receiver();

  channel::ProcessBlock& block() const { return block_; }
  pid_t pid() const { return first_.creator; }
  // False once the process has died or called exec.
  bool is_attached() const { return first_.attachments() > 1; }

  // Null unless that many items lie there, in memory that the process shares.
  template <class Item>
  Item* translate(channel::Address address, size_t count = 1) const {
    const std::lock_guard lock(mutex_);
    for (const auto& [segment, begin] : arenas_) {
      const uint64_t offset = address - begin;
      if (offset < segment.bytes && count * sizeof(Item) <= segment.bytes - offset &&
          offset % alignof(Item) == 0)
        return reinterpret_cast<Item*>(segment.memory + offset);
    }
    return nullptr;
  }

  // One thread at a time may call these two.
  void take_new_rings();
  // `end` is the position after the message.
  using Serve =
      std::function<void(channel::MessageKind kind, std::span<const std::byte> payload, uint64_t end)>;
  void take_messages(const Serve& serve);

  struct Ring {
    channel::Ring& shared;
    const std::atomic<channel::Address>& cursor;
    std::mutex mutex{};
    size_t records_drained = 0;
    bool is_announced = false;
    bool has_fibers = false;
  };
  size_t ring_count() const { return rings_.size(); }
  // The process will soon have to wait unless its rings are drained.
  bool is_crowded() const;

  // How far a ring had come. Messages that are taken after this name all that its records use.
  struct Mark {
    Ring* ring;
    uint64_t segments;
    // In the open segment.
    size_t records;
    bool is_closed;
  };
  enum class Drain { full_segments, everything };
  // Of the rings that have something new.
  std::vector<Mark> marks(Drain what) const;
  // Any thread may call it. Unless it `waits`, it leaves a ring that another is draining. With no spool the
  // records are dropped.
  void drain(const Mark& mark, spool::Writer* spool, bool waits);
  // Last of all, as a process may end in a run of calls, or inside a signal handler.
  void drain_held_back(spool::Writer& spool) const;
  // Sends every thread's next throttled call down the slow path.
  void end_quick_skips() const;

 private:
  struct Arena {
    channel::Segment segment;
    channel::Address begin;
  };

  std::vector<Ring*> all_rings() const;
  void attach_new_arenas();
  void write_up_to(Ring& ring, size_t end, spool::Writer* spool) const;

  const channel::Segment first_;
  channel::ProcessBlock& block_;
  std::vector<std::byte> unparsed_;
  uint64_t read_ = 0;
  uint32_t arenas_seen_ = 1;
  channel::Address newest_ring_ = 0;

  mutable std::mutex mutex_;
  std::vector<Arena> arenas_;
  std::vector<std::unique_ptr<Ring>> rings_;
};

}  // namespace gpuprof::spooler
