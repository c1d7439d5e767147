#pragma once

#include <bit>
#include <functional>
#include <optional>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "decode/stacks.hpp"
#include "events/process_sink.hpp"

namespace gpuprof::decode {

// Writes one thread's Enter and Leave events so that they nest, whatever its records do. A function is known
// by its `frame`, the address of its return address.
//
// A function may be left without a record. A later record then lies no deeper than it did.
//
// A user's region may begin and end in different functions. If a function begins it and returns at once, the
// region begins after that function; if a function ends it and returns at once, it ends after that function.
// Any other crossing splits the inner of the two into pieces, which count as one call. So does a switch from
// a fiber, whose calls lie inside those that are open on the thread's own stack.
//
// A function that makes a tail call stays open around its callee. A chain of tail calls that comes back to a
// function is a loop, and unwinds.
class RegionStack {
  struct Frame;

 public:
  static constexpr uint32_t kHidden = UINT32_MAX;
  // If more users' regions than this outlast a crossing, they go on as ranges beside the thread.
  static constexpr size_t kMaxSplitRegions = 4;

  struct Region {
    uint32_t id = kHidden;
    // Of the mangled name, so the same in every process.
    uint64_t hash = 0;
  };

  struct OpenFunction {
    Region region;
    uint64_t frame;
    uint8_t activation = 0;
  };

  // The beginning or end of a region that goes on beside the thread.
  struct RangeEdge {
    uint64_t time;
    uint64_t number;
    uint32_t region;
    bool begins;
    // The time of its earlier pieces, if it has any.
    std::optional<uint64_t> earlier{};
  };

  // A fiber may go on on any thread that shares these. Such threads must be decoded together, in the order of
  // time.
  struct Fibers {
    Stacks::Fibers stacks;
    // By the top of its stack, each fiber's frames with the innermost first, or else the thread that has
    // them.
    std::unordered_map<uint64_t, std::vector<Frame>> suspended;
    std::unordered_map<uint64_t, RegionStack*> running;
    // The outermost return addresses with which fibers have begun.
    std::unordered_set<uint64_t> roots;
    // Coroutines may be copied in and out of one stack. These are the context whose frames each stack has,
    // and by their contexts the frames of the others.
    std::unordered_map<uint64_t, uint64_t> contexts;
    std::unordered_map<uint64_t, std::vector<Frame>> displaced;
  };

  RegionStack(const spool::Thread& thread, Fibers& fibers, events::LocationSink& output,
              std::function<void(const RangeEdge&)> ranges)
      : output_(output), ranges_(std::move(ranges)), fibers_(fibers), stacks_(thread, fibers.stacks) {}

  // With `continues_caller`, it is hidden if it is called by a function of the same hash.
  void enter_function(Region region, uint64_t frame, bool continues_caller, uint64_t time) {
    const uint64_t depth = depth_of(frame, time);
    if (pending_since_ || continues_caller || depth <= this->depth() || fiber_ != 0) [[unlikely]]
      return enter_function_slowly(region, depth, continues_caller, time);
    enter(push(region, depth, Kind::function), time);
  }
  void leave_function(uint64_t frame, uint64_t time) {
    const uint64_t depth = depth_of(frame, time);
    if (pending_since_ || depth != this->depth() || frames_.back().kind != Kind::function) [[unlikely]]
      return leave_function_slowly(depth, time);
    pop(time);
  }
  // Before a function is entered on a stack whose frames end with this return address, at `top`.
  void note_root(uint64_t return_address, uint64_t top) { noted_root_ = {return_address, top}; }
  void make_tail_call(uint64_t jump, uint64_t frame, uint64_t time);
  void return_from_tail_calls(uint64_t frame, uint64_t time);
  // For functions that may be inlined. Those of one `activation` share a frame.
  void enter_named_function(Region region, uint64_t frame, uint8_t activation, uint64_t time);
  void leave_named_function(Region region, uint64_t frame, uint64_t time);

  // The thread goes on in the function that has this stack pointer, after an exception, longjmp or switch.
  void resume(uint64_t stack_pointer, uint64_t time);
  // The thread may have switched to the stack on which this address lies, below its frames.
  void use_stack(uint64_t address, uint64_t time) {
    noted_root_ = {};
    leave_frames_from_depth(depth_of(address, time), time);
  }
  // Before the resume() of a switch, with the addresses of the two contexts.
  void note_switch(uint64_t from, uint64_t to) { noted_switch_ = {from, to}; }
  void switch_greenlet(uint64_t number, uint64_t top, uint64_t time);
  void declare_stack(const Stacks::Stretch& stack, uint64_t time);
  // After a pause: these are the functions that were found on the stack, the outermost first.
  void catch_up(std::span<const OpenFunction> functions, uint64_t time);

  // Call it before enter_call(). `functions` are the hashes of those on the call's stack.
  void prepare_call(std::span<const uint64_t> functions, uint64_t time);
  // The tail call that took the innermost line off the thread's stack, where this function's was found, or 0.
  uint64_t tail_call_inside(uint64_t function_hash) const;
  bool is_in_call() const {
    return frames_.back().owner != 0 && frames_[frames_.back().owner].kind == Kind::call;
  }
  void enter_call(Region region, uint64_t time, events::Attributes attributes = {});
  void leave_call(uint64_t time, events::Attributes attributes = {});
  // With all that is open inside it. It may have ended with its function.
  void leave_construct(Region region, uint64_t time);

  void enter_user_region(Region region, uint64_t time);
  void leave_user_region(Region region, uint64_t time, events::Attributes attributes = {});
  // For a region with nothing inside it.
  void visit(uint32_t region, uint64_t start, uint64_t end);
  // It must be the last call. If `thread_ends`, its fiber is left for others to go on with, and what else is
  // open counts as repaired.
  void leave_all(uint64_t time, bool thread_ends);

  // Writes the beginnings and ends of users' regions that have been put off. Call it before any other event.
  void flush() {
    if (pending_since_) [[unlikely]]
      flush_now();
  }
  // Unless a function that returns at `time` would take them along.
  void flush_unless_recent(uint64_t time);

  // From now on each Enter and Leave has this metric before it, with the latest values.
  void set_count(uint32_t metric, size_t members, size_t index, uint64_t value);

  // Of the visible regions from the outermost to this one, if it were entered now.
  uint64_t path_hash_with(Region region) const;
  uint64_t repairs() const { return repairs_; }
  uint64_t splits() const { return splits_; }

 private:
  enum class Kind : uint8_t { function, call, user };

  // A depth has the kind of stack above these bits, and the address's complement in them. None is 0.
  static constexpr unsigned kAddressBits = 57;

  struct Frame {
    // A user's region has that of the frame below it.
    uint64_t depth = 0;
    uint64_t path_hash = 0;
    Region region{};
    // The address of the jump, once it has made a tail call.
    uint64_t tail_call = 0;
    uint64_t entered_at = 0;
    uint64_t earlier_pieces = 0;
    // The place of the innermost frame up to here that is no user's region.
    uint32_t owner = 0;
    Kind kind = Kind::call;
    bool is_entered = false;
    bool has_ended = false;
    bool is_split = false;
    uint8_t activation = 0;
  };

  static uint64_t depth_on(Stacks::Kind kind, uint64_t address) {
    return (uint64_t{static_cast<uint8_t>(kind)} << kAddressBits |
            (~address & ((uint64_t{1} << kAddressBits) - 1))) +
           1;
  }
  static uint64_t address_at(uint64_t depth) { return ~(depth - 1) & ((uint64_t{1} << kAddressBits) - 1); }
  static bool is_on_fiber(uint64_t depth) {
    return (depth - 1) >> kAddressBits == static_cast<uint8_t>(Stacks::Kind::fiber);
  }
  uint64_t depth_of(uint64_t address, uint64_t time) {
    if (address - stretch_.bottom >= stretch_.top - stretch_.bottom) [[unlikely]]
      switch_stack(address, time);
    return depth_on(stretch_.kind, address);
  }
  uint64_t depth() const { return frames_.back().depth; }
  Frame& owner() { return frames_[frames_.back().owner]; }

  Frame& push(Region region, uint64_t depth, Kind kind) {
    const uint64_t path_hash = path_hash_with(region);
    const uint32_t owner = kind == Kind::user ? frames_.back().owner : frames_.size();
    return frames_.emplace_back(
        Frame{.depth = depth, .path_hash = path_hash, .region = region, .owner = owner, .kind = kind});
  }
  void enter(Frame& frame, uint64_t time, events::Attributes attributes = {}) {
    frame.is_entered = true;
    frame.entered_at = time;
    if (frame.region.id == kHidden) return;
    if (!counts_.empty()) write_counts(time);
    attributes.empty() ? output_.enter(time, frame.region.id)
                       : output_.add({time, events::Enter{frame.region.id}, attributes});
  }
  // For the end of a call.
  void pop(uint64_t time) {
    Frame& frame = frames_.back();
    if (frame.is_split || !frame.is_entered || frame.has_ended || !counts_.empty()) [[unlikely]] {
      end_piece(frame, time, true);
    } else if (frame.region.id != kHidden) {
      output_.leave(time, frame.region.id);
    }
    frames_.pop_back();
  }

  void enter_function_slowly(Region region, uint64_t depth, bool continues_caller, uint64_t time);
  void leave_function_slowly(uint64_t depth, uint64_t time);
  // These eight are in fiber_switches.cpp. The first takes frames from the innermost on, and returns a top.
  uint64_t find_stack_of(std::span<const Frame> frames);
  void take_from_its_thread(uint64_t fiber, uint64_t time);
  void switch_stack(uint64_t address, uint64_t time);
  void switch_fiber(uint64_t fiber, uint64_t time);
  void bring_in_context(uint64_t from, uint64_t to, uint64_t stack_pointer);
  // Returns whether it has open calls.
  bool suspend_fiber(uint64_t time);
  void begin_fiber_if_first(uint64_t depth, uint64_t time);
  void set_neighbour_aside(uint64_t depth, uint64_t time);
  void end_piece(Frame& frame, uint64_t time, bool is_last);
  // Ends the innermost frame's piece, and returns that frame.
  Frame interrupt(uint64_t time);
  // The innermost is first. They are entered by the next flush.
  void push_again(std::span<const Frame> frames, uint64_t time);
  void go_on_after_crossing(std::vector<Frame>& frames, uint64_t time);
  // The place of the open function at this depth with this hash, or the number of frames.
  size_t find_function(uint64_t hash, uint64_t depth) const;
  size_t first_from_depth(uint64_t depth) const;
  void leave_frames_from_depth(uint64_t depth, uint64_t time) {
    if (fiber_ != 0) set_neighbour_aside(depth, time);
    unwind_to(first_from_depth(depth), time, true);
  }
  void unwind_to(size_t size, uint64_t time, bool is_repair);
  void put_off(size_t place, uint64_t time);
  void flush_now();
  void write_counts(uint64_t time) { output_.add({time, events::MetricSample{count_metric_, counts_}}); }

  events::LocationSink& output_;
  const std::function<void(const RangeEdge&)> ranges_;
  // The first stands for the thread itself.
  std::vector<Frame> frames_ = {Frame()};
  // When a user's region began or ended, if its event has been put off, and the first frame that this
  // concerns.
  std::optional<uint64_t> pending_since_;
  size_t first_pending_ = SIZE_MAX;

  Fibers& fibers_;
  Stacks stacks_;
  Stacks::Stretch stretch_{};
  // The top of its stack, or 0.
  uint64_t fiber_ = 0;
  // The one that has the thread's own stack, if not its first. What lies above its top is left over from
  // others.
  struct {
    uint64_t number = 0;
    uint64_t top = 0;
  } greenlet_;
  // See note_root().
  std::pair<uint64_t, uint64_t> noted_root_;
  // See note_switch().
  std::pair<uint64_t, uint64_t> noted_switch_;
  // Of a function on a fiber, with the top of its stack.
  struct {
    uint64_t frame = 0;
    uint64_t fiber = 0;
  } last_entry_;
  // The numbers of those that go on beside the thread, by their regions.
  std::unordered_map<uint32_t, std::vector<uint64_t>> open_ranges_;
  uint64_t range_count_ = 0;

  // Those of the user's region whose end has been put off.
  std::vector<events::AttributeValue> ended_with_;
  uint32_t count_metric_ = 0;
  std::vector<events::MetricValue> counts_;
  uint64_t repairs_ = 0;
  uint64_t splits_ = 0;
};

inline uint64_t RegionStack::path_hash_with(Region region) const {
  constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  const uint64_t outer = frames_.back().path_hash;
  return region.id == kHidden ? outer : std::rotl((outer ^ region.hash) * kOddMultiplier, 29);
}

}  // namespace gpuprof::decode
