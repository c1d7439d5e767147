// Follows the spooler's rules up an x86-64 stack. A thread does so for itself, and the spooler for one that
// is blocked or has asked for rules. Each has a `Process` with these members:
//
//   uint64_t read(Address)               a word, or 0 if there is none
//   uint64_t read_stack(Address)         the same, for one that a rule has led to
//   uint64_t read_python(Address)        the same, for one of the interpreter's
//   UnwindRule rule_at(Address)
//   uint32_t id_of_code(Address, key)    of a code object of Python's, or 0
//   bool has_given_up()                  the walk's result will not be used
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "channel/stacks/block.hpp"
#include "channel/stacks/python.hpp"

namespace gpuprof::channel {

struct Stack {
  size_t size;
  // It reaches the function in which the thread began.
  bool is_whole;
  // The innermost first. Each is a spool::StackFrame.
  std::array<uint64_t, 1024> frames;
};

template <class Process>
class StackWalk {
 public:
  StackWalk(Process& process, const StackBlock& block, const StackStart& start, Stack& stack) noexcept
      : process_(process),
        block_(block),
        own_stack_(start.stack),
        stack_(stack),
        python_(process, block, start.python_thread),
        hides_interpreter_(python_.has_more()),
        frame_{start.instruction, start.stack_pointer, start.frame_pointer},
        frame_end_(start.frame_end) {}

  void run() noexcept {
    constexpr int kMaxSteps = 16384;
    stack_.size = 0;
    stack_.is_whole = false;
    UnwindRule rule = process_.rule_at(frame_.code);
    for (int steps = 0; steps < kMaxSteps && has_room(); ++steps) {
      while (python_.has_more() && python_.place() < frame_.stack_pointer) take_python_call();
      if (is_root(rule, frame_)) {
        stack_.is_whole = true;
        break;
      }
      if (rule.owner == UnwindRule::Owner::program
              ? rule.top != UnwindRule::Top::signal
              : rule.owner == UnwindRule::Owner::python && !hides_interpreter_)
        add(frame_.code);
      else if (frame_.code == block_.place_of_set_up)
        stack_.size = 0, add(spool::StackFrame::kSetUp);
      if (!step(frame_, rule)) {
        stack_.is_whole = is_first_of_fiber(frame_, rule);
        if (stack_.is_whole || process_.has_given_up() || !(step_into_generated_code(rule) || search(rule)))
          break;
      }
      frame_end_ = 0;
    }
    while (python_.has_more()) take_python_call();
    stack_.is_whole &= has_room() && !lacks_callers_;
  }

 private:
  static constexpr Address kSmallFrame = StackStart::kSmallFrame;
  static constexpr Address kLargestFrame = 256 << 10;

  struct Frame {
    // An address inside the instruction that it is at.
    Address code;
    Address stack_pointer;
    Address frame_pointer;
  };

  bool has_room() const { return stack_.size < stack_.frames.size(); }
  void add(uint64_t frame) {
    if (has_room()) stack_.frames[stack_.size++] = frame;
  }
  void take_python_call() {
    python_.take_call([this](uint64_t frame) { add(frame); });
  }

  // The loader's entry, which runs the libraries' constructors, has no rule.
  bool is_root(const UnwindRule& rule, const Frame& frame) const {
    return rule.top == UnwindRule::Top::none || frame.code == block_.greenlet_root ||
           (rule.top == UnwindRule::Top::unknown && own_stack_.end - frame.stack_pointer <= 64);
  }

  // Just above the function's return address, or 0 if the rule does not tell.
  [[gnu::always_inline]] Address top_of(const Frame& frame, const UnwindRule& rule) {
    using enum UnwindRule::Top;
    Address top = (rule.top == from_stack_pointer ? frame.stack_pointer : frame.frame_pointer) + rule.offset;
    if (rule.top == behind_frame_pointer) top = process_.read_stack(top);
    return rule.top == unknown || top <= frame.stack_pointer ? 0 : top;
  }

  // The same for a step that has failed, perhaps as the frame pointer is not known.
  Address likely_top_of(const Frame& frame, const UnwindRule& rule) {
    const Address top = rule.top != UnwindRule::Top::signal ? top_of(frame, rule) : 0;
    return top - frame.stack_pointer < kLargestFrame ? top : 0;
  }

  // Nothing has called it, so what stands for its return address leads to no code.
  [[gnu::noinline]] bool is_first_of_fiber(const Frame& frame, const UnwindRule& rule) {
    const Address top = likely_top_of(frame, rule);
    return top != 0 && own_stack_.end != 0 && !own_stack_.holds(frame.stack_pointer) &&
           process_.read((process_.read(top - 8) - 1) / 8 * 8) == 0;
  }

  // Moves both to the caller, unless the rule does not lead to any code.
  [[gnu::always_inline]] bool step(Frame& frame, UnwindRule& rule, bool may_be_generated = false) {
    using enum UnwindRule::Top;
    if (rule.top == signal) return step_out_of_handler(frame, rule);
    const Address top = top_of(frame, rule);
    if (top == 0) return false;
    const Address code = real_return_address(process_.read_stack(top - 8)) - 1;
    UnwindRule next = process_.rule_at(code);
    if (next.top == unknown && !block_.is_in_module(code) && !may_be_generated) return false;
    // Past its epilogue's pop, a function's rule still names the place.
    if (rule.saved < 0 && top + rule.saved >= frame.stack_pointer) {
      frame.frame_pointer = process_.read_stack(top + rule.saved);
      // A chain of frame pointers ends with 0.
      if (frame.frame_pointer == 0 && rule.top == from_frame_pointer && next.top == rule.top) next.top = none;
    } else if (rule.saved > 0) {
      frame.frame_pointer =
          rule.saved == UnwindRule::kBehindItself ? process_.read_stack(frame.frame_pointer) : 0;
    }
    frame.code = code;
    frame.stack_pointer = top;
    rule = next;
    return true;
  }

  [[gnu::noinline]] bool step_into_generated_code(UnwindRule& rule) {
    const Address top = likely_top_of(frame_, rule);
    return top != 0 && callee_before(real_return_address(process_.read(top - 8))) != 0 &&
           step(frame_, rule, true);
  }

  bool step_out_of_handler(Frame& frame, UnwindRule& rule) {
    // Places in a ucontext_t.
    constexpr Address kFramePointer = 120;
    constexpr Address kStackPointer = 160;
    constexpr Address kInstruction = 168;
    const Address context = frame.stack_pointer;
    frame = {process_.read(context + kInstruction), process_.read(context + kStackPointer),
             process_.read(context + kFramePointer)};
    rule = process_.rule_at(frame.code);
    return frame.code != 0;
  }

  Address real_return_address(Address address) {
    return block_.trampolines.holds(address)
               ? process_.read(block_.tail_calls + (address - block_.trampolines.begin) / 16 * 16)
               : address;
  }

  // Assembly and generated code have no rules, and of a blocked thread the kernel does not tell the frame
  // pointer. The return address then lies somewhere above, maybe among older ones that were left behind.
  // Those are most common in a large frame, so that is jumped over if a register tells where it ends.
  [[gnu::noinline]] bool search(UnwindRule& rule) {
    const Address first = frame_.stack_pointer / 8 * 8;
    Frame found{};
    if (const Address hint = std::exchange(frame_end_, 0) / 8 * 8; hint - first < kLargestFrame) {
      found = search_from(first, kSmallFrame);
      if (found.code == 0) found = search_from(hint, kSmallFrame);
    }
    if (found.code == 0) found = search_from(first, kLargestFrame);
    if (found.code == 0) return false;
    frame_ = found;
    rule = process_.rule_at(found.code);
    return true;
  }

  Frame search_from(Address first, Address bytes) {
    constexpr Address kFurtherThanDoubtful = 4096;
    Address end = std::min(first + bytes, own_stack_.holds(first) ? own_stack_.end : UINT64_MAX);
    Frame found{};
    int calls_without_rules = 0;
    for (Address place = first; place < end; place += 8) {
      const Address address = real_return_address(process_.read(place));
      const Address callee = block_.is_in_module(address) ? callee_before(address) : 0;
      calls_without_rules += callee > kSomewhere && !has_rule(address - 1) && !has_rule(callee) ? 1 : 0;
      const bool calls_this = callee != 0 && (may_begin_at(callee) || may_jump_here(callee));
      if (callee == 0 || (!calls_this && (found.code != 0 || bytes == kSmallFrame))) continue;
      // The function has either saved the frame pointer first of all, or left it alone.
      const Address saved = process_.read(place - 8);
      const bool is_saved = frame_.frame_pointer <= place && saved > place && saved - place < kLargestFrame;
      const Frame caller{address - 1, place + 8, is_saved ? saved : frame_.frame_pointer};
      if (!leads_on(caller)) continue;
      found = caller;
      // Assembly has a few subroutines, but more tell of a whole program without rules.
      lacks_callers_ |= calls_without_rules > 2;
      if (calls_this) break;
      // That one may have made a tail call.
      end = std::min(end, place + kFurtherThanDoubtful);
    }
    return found;
  }

  // Whether it leads from call to call, as far as there are rules.
  bool leads_on(Frame frame) {
    using enum UnwindRule::Top;
    constexpr int kSteps = 24;
    UnwindRule rule = process_.rule_at(frame.code);
    for (int steps = 0; steps < kSteps && !is_root(rule, frame) && rule.top != signal; ++steps) {
      if (rule.top == unknown) return steps > 0;
      if (rule.top != from_stack_pointer && frame.frame_pointer <= frame.stack_pointer) return true;
      if (!step(frame, rule)) return steps > 0 && is_first_of_fiber(frame, rule);
      if (rule.top != signal && rule.top != none && callee_before(frame.code + 1) == 0) return false;
    }
    return true;
  }

  uint8_t byte_at(Address address) { return process_.read(address / 8 * 8) >> (address % 8 * 8); }

  // Where the 32-bit distance that ends before this address points.
  Address relative_before(Address address) {
    uint32_t distance = 0;
    for (Address i = 1; i <= 4; ++i) distance = distance << 8U | byte_at(address - i);
    return address + static_cast<int32_t>(distance);
  }

  // The function that the call before this address goes to: kSomewhere if that is not known, and 0 if there
  // is no call.
  static constexpr Address kSomewhere = 1;
  Address callee_before(Address address) {
    if (const Address target = byte_at(address - 5) == 0xe8 ? relative_before(address) : 0;
        block_.is_in_module(target)) {
      // An entry of the PLT jumps through a slot, maybe after endbr64 and a prefix.
      Address jump = target + (byte_at(target) == 0xf3 ? 4 : 0);
      jump += byte_at(jump) == 0xf2 ? 1 : 0;
      const bool is_import = byte_at(jump) == 0xff && byte_at(jump + 1) == 0x25;
      return is_import ? std::max(process_.read(relative_before(jump + 6)), kSomewhere) : target;
    }
    if (byte_at(address - 6) == 0xff && byte_at(address - 5) == 0x15)
      return std::max(process_.read(relative_before(address)), kSomewhere);
    for (const Address length : {2, 3, 4, 6, 7}) {
      if (byte_at(address - length) == 0xff && (byte_at(address - length + 1) & 0x38U) == 0x10)
        return kSomewhere;
    }
    return 0;
  }

  bool has_rule(Address code) { return process_.rule_at(code).top != UnwindRule::Top::unknown; }

  // Whether the function there only passes a call on, and may do so to the current frame's.
  bool may_jump_here(Address entry) {
    constexpr Address kLongestForwarder = 64;
    for (Address code = entry; entry != kSomewhere && code < entry + kLongestForwarder; ++code) {
      const UnwindRule rule = process_.rule_at(code);
      if (rule.top != UnwindRule::Top::from_stack_pointer || rule.offset != 8) return false;
      const uint8_t opcode = byte_at(code);
      if (opcode == 0xff && (byte_at(code + 1) & 0x38U) == 0x20) return true;
      if (opcode == 0xe9 && may_begin_at(relative_before(code + 5))) return true;
    }
    return false;
  }

  // Whether the current frame's function may begin there. The padding between two functions has no rules.
  bool may_begin_at(Address entry) {
    constexpr Address kLargestFunction = 32 << 10;
    if (frame_.code - entry > kLargestFunction) return entry == kSomewhere;
    const bool own_has_rule = has_rule(frame_.code);
    for (Address code = entry | 15U; code < frame_.code; code += 16) {
      if (has_rule(code) != own_has_rule) return false;
    }
    return true;
  }

  Process& process_;
  const StackBlock& block_;
  const AddressRange own_stack_;
  Stack& stack_;
  PythonFrames<Process> python_;
  const bool hides_interpreter_;
  Frame frame_;
  Address frame_end_;
  bool lacks_callers_ = false;
};

}  // namespace gpuprof::channel
