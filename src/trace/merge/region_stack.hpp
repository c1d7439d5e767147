#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace gpuprof::trace {

class RegionOutput {
 public:
  virtual ~RegionOutput() = default;
  virtual void enter(uint64_t time, uint32_t region) = 0;
  virtual void leave(uint64_t time, uint32_t region) = 0;
  // Comes just before one of the others.
  virtual void counts(uint64_t time, uint32_t metric, std::span<const uint64_t> values) = 0;
};

// Writes one thread's Enter and Leave events so that they nest, whatever its records do.
//
// An exception or a longjmp leaves functions without a record. Their stack frames show which, as a later
// record then lies no deeper than they did.
//
// A user's region may begin and end in different functions. If a function begins it and returns at once, the
// region begins after that function; if a function ends it and returns at once, it ends after that function.
// Any other crossing splits the inner of the two.
//
// A function that makes a tail call stays open around its callee. A chain of tail calls that comes back to a
// function is a loop, and unwinds.
class RegionStack {
 public:
  static constexpr uint32_t kHidden = UINT32_MAX;

  struct Region {
    uint32_t id = kHidden;
    // Of the mangled name, so the same in every process.
    uint64_t hash = 0;
  };

  explicit RegionStack(RegionOutput& output) : output_(output) {}

  // With `continues_caller`, it is hidden if it is called by a function of the same hash.
  void enter_function(Region region, uint64_t depth, bool continues_caller, uint64_t time);
  void leave_function(uint64_t depth, uint64_t time);
  void make_tail_call(uint64_t jump, uint64_t depth, uint64_t time);
  void return_from_tail_calls(uint64_t depth, uint64_t time);
  // For functions that may be inlined. Those of one `activation` share a frame.
  void enter_named_function(Region region, uint64_t depth, uint8_t activation, uint64_t time);
  void leave_named_function(Region region, uint64_t depth, uint64_t time);
  // Call it before attaching a call's attributes. `functions` are the hashes of those on the call's stack.
  void prepare_call(std::span<const uint64_t> functions, uint64_t time);
  // The tail call that took the innermost line off the thread's stack, where this function's was found, or 0.
  uint64_t tail_call_inside(uint64_t function_hash) const;
  void enter_call(Region region, uint64_t time);
  // Call it before attaching attributes for the Leave. False if no call is open.
  bool prepare_to_leave_call(uint64_t time);
  void leave_call(uint64_t time);
  void enter_user_region(Region region, uint64_t time);
  void leave_user_region(Region region, uint64_t time);
  // For a region with nothing inside it.
  void visit(uint32_t region, uint64_t start, uint64_t end);
  void leave_all(uint64_t time, bool is_repair);

  // Writes what has been put off. Call it before writing any other event.
  void settle() {
    if (unsettled_since_) [[unlikely]] {
      settle_now();
    }
  }

  // Unless a function that returns at `time` would take it along.
  void settle_unless_recent(uint64_t time);

  // From now on each Enter and Leave has this metric before it, with the latest values.
  void set_count(uint32_t metric, size_t members, size_t index, uint64_t value);

  // Of the visible regions from the outermost to the innermost.
  uint64_t path_hash() const { return frames_.empty() ? 0 : frames_.back().path_hash; }
  uint64_t repairs() const { return repairs_; }
  uint64_t splits() const { return splits_; }

 private:
  enum class Kind : uint8_t { function, call, user };

  struct Frame {
    // A user's region has that of the frame below it.
    uint64_t depth;
    uint64_t path_hash;
    Region region;
    Kind kind;
    bool is_entered;
    bool has_ended = false;
    uint8_t activation = 0;
    // The address of the jump, once it has made a tail call.
    uint64_t tail_call = 0;
  };

  Frame* innermost_unless_user();

  void push(Region region, uint64_t depth, Kind kind, bool is_entered);
  // The place of the open function at this depth with this hash, or the number of frames.
  size_t find_function(uint64_t hash, uint64_t depth) const;
  void leave_frames_from_depth(uint64_t depth, uint64_t time);
  void unwind_to(size_t size, uint64_t time, bool is_repair);
  void settle_now();
  void write_enter(uint32_t region, uint64_t time);
  void write_leave(uint32_t region, uint64_t time);
  uint64_t depth() const { return frames_.empty() ? 0 : frames_.back().depth; }

  RegionOutput& output_;
  std::vector<Frame> frames_;
  // When a user's region began or ended, if its event has been put off.
  std::optional<uint64_t> unsettled_since_;
  uint32_t count_metric_ = 0;
  std::vector<uint64_t> counts_;
  uint64_t repairs_ = 0;
  uint64_t splits_ = 0;
};

}  // namespace gpuprof::trace
