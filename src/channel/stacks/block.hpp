// What a sampled process shares with its spooler. The process walks its own stacks, where it can neither lock
// nor allocate. So the spooler reads the unwind tables and Python's code objects for it, and keeps what it
// has found in the tables here.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "channel/futex.hpp"
#include "channel/layout.hpp"

namespace gpuprof::channel {

// How to get from a function's frame to its caller's. The return address lies just below the frame's top.
struct UnwindRule {
  enum class Top : uint8_t {
    unknown,
    // These two add `offset` to a register, and the third reads the word there.
    from_stack_pointer,
    from_frame_pointer,
    behind_frame_pointer,
    // The kernel has put the interrupted registers on the stack.
    signal,
    // The thread began here.
    none
  };
  enum class Owner : uint8_t { program, python, gpuprof };
  // Values of `saved` that are no offsets.
  static constexpr int16_t kUnchanged = 0;
  static constexpr int16_t kBehindItself = 1;
  static constexpr int16_t kLost = 2;

  int32_t offset;
  // Where the caller's frame pointer is, from the top.
  int16_t saved;
  // It holds from this byte of its piece of code.
  uint8_t first;
  Top top : 4;
  Owner owner : 4;
};
static_assert(sizeof(UnwindRule) == 8);

// Maps 40 bits of a key to 24 of a value. The spooler writes it while any thread reads.
template <unsigned kBits>
class SharedMap {
 public:
  static constexpr uint32_t kMaxValue = (1U << 24U) - 1;
  // 0 if there is none.
  uint32_t find(uint64_t key) const noexcept {
    return entries_[place_of(key)].load(std::memory_order_acquire) & kMaxValue;
  }
  void set(uint64_t key, uint32_t value) noexcept {
    std::atomic<uint64_t>& entry = entries_[place_of(key)];
    size_ += entry == 0 ? 1 : 0;
    entry = key << 24U | value;
  }
  bool is_full() const { return size_ >= entries_.size() / 4 * 3; }
  void clear() noexcept {
    if (size_ == 0) return;
    for (std::atomic<uint64_t>& entry : entries_) entry.store(0, std::memory_order_relaxed);
    size_ = 0;
  }

 private:
  size_t place_of(uint64_t key) const noexcept {
    size_t place = (key << 24U) * 0x9e3779b97f4a7c15 >> (64 - kBits);
    for (size_t left = entries_.size(); left > 0; --left, place = (place + 1) % entries_.size()) {
      const uint64_t entry = entries_[place].load(std::memory_order_relaxed);
      if (entry == 0 || (entry & ~uint64_t{kMaxValue}) == key << 24U) break;
    }
    return place;
  }

  size_t size_;
  std::array<std::atomic<uint64_t>, size_t{1} << kBits> entries_;
};

struct AddressRange {
  Address begin;
  Address end;

  bool holds(Address address) const { return address - begin < end - begin; }
};

// Where a walk begins.
struct StackStart {
  static constexpr Address kSmallFrame = 256;

  Address instruction;
  Address stack_pointer;
  // 0 if it is not known.
  Address frame_pointer;
  // The thread's own stack, which the stack pointer may not be on.
  AddressRange stack;
  // Its PyThreadState, or 0.
  Address python_thread;
  // Where the innermost frame may end, if it is not small, or 0.
  Address frame_end = 0;
};

// What a walk needs of a thread that has gone on. Waiting for the spooler to learn a rule takes far longer
// than this copy, and a program with megabytes of hot code lacks one in most of its first samples.
struct StackCopy {
  std::atomic<bool> is_taken;
  StackStart start;
  // The stack from its pointer up, and then each word that PythonFrames has read, in that order.
  size_t stack_words;
  size_t all_words;
  std::array<uint64_t, 8192> words;
};

// One thread after another.
struct SampledThread {
  // A thread that ends before the spooler has watched it frees its place by itself.
  enum class State : uint32_t { free, starting, running, watched, ended };
  // In the ring, this is followed by the frames, the innermost first.
  enum Word : size_t { kTicks, kCpuNanoseconds, kFlags, kFrames, kHeaderWords };
  // A flag beside those of spool::Sample: in place of the frames there is the index of a StackCopy.
  static constexpr uint64_t kIsCopied = uint64_t{1} << 63U;

  Address older;
  std::atomic<State> state;
  spool::Thread thread;
  AddressRange stack;
  // Its pthread_t.
  Address self;
  uint64_t begin_ticks;
  uint64_t begin_cpu_nanoseconds;
  uint64_t end_ticks;
  uint64_t end_cpu_nanoseconds;
  std::atomic<bool> has_perf_event;
  // One of its calls was recorded with its stack.
  std::atomic<bool> has_called;
  // Its handler sets it, and the spooler clears it.
  std::atomic<bool> was_signalled;
  // Counts of words.
  std::atomic<uint64_t> written;
  std::atomic<uint64_t> read;
  std::array<uint64_t, 8192> ring;
};

struct StackBlock {
  // Code is looked up in pieces of this many bytes.
  static constexpr Address kPiece = 256;

  // The spooler learns the rule at `missing`, and all else that the stack needs, while the thread waits.
  struct Request {
    // It rises by one at each of these steps, and goes round.
    enum Step : uint32_t { kFree, kTaken, kPosted, kSteps = 4 };
    std::atomic<uint32_t> step;
    Address missing;
    StackStart start;
  };

  // Null if the spooler has not looked at that code yet.
  const UnwindRule* find_rule(Address address) const noexcept {
    size_t row = pieces.find(address / kPiece);
    if (row == 0 || row >= rules.size()) return nullptr;
    while (row + 1 < rules.size() && rules[row + 1].first != 0 && rules[row + 1].first <= address % kPiece)
      ++row;
    return &rules[row];
  }
  bool is_in_module(Address address) const noexcept {
    const auto known = std::span(modules).first(std::min<size_t>(module_count, modules.size()));
    if (known.empty() || address < known.front().begin || address >= known.back().end) return false;
    const auto above = std::ranges::upper_bound(known, address, {}, &AddressRange::end);
    return above != known.end() && above->holds(address);
  }

  // The process sets these.
  pid_t pid;
  uint64_t period_nanoseconds;
  // That of its threads' CPU timers, or 0 if it has none.
  uint64_t timer_nanoseconds;
  // See runtime/hooks/tail_calls.hpp. A trampoline's return address lies as far into the table.
  AddressRange trampolines;
  Address tail_calls;
  // See runtime/hooks/greenlets.hpp and runtime/core/late_modules.hpp.
  Address greenlet_root;
  Address place_of_set_up;
  // The second number of Python's version, or 0; the address of PyCode_Type; and a PyThreadState.
  std::atomic<uint32_t> python_version;
  Address python_code_type;
  std::atomic<Address> python_main_thread;
  std::atomic<Address> newest_thread;
  // While it is not 0 the spooler keeps no perf event, whose signal would end the next program.
  std::atomic<uint32_t> holds;

  std::array<Request, 64> requests;
  std::array<StackCopy, 32> copies;
  Futex work;
  Futex answers;

  // The spooler sets the rest.
  std::atomic<uint32_t> perf_events;
  std::atomic<bool> is_unreadable;
  std::atomic<bool> is_closed;
  // It changes when rules are taken back.
  std::atomic<uint32_t> generation;
  std::atomic<uint32_t> module_count;
  std::array<AddressRange, 4096> modules;
  // To the id of a spool::PythonCode.
  SharedMap<14> python_codes;
  // To the first of a piece's rules. They end before the next whose `first` is 0.
  SharedMap<15> pieces;
  std::array<UnwindRule, 1U << 17U> rules;
};

}  // namespace gpuprof::channel
