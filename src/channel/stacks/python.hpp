// Python's own frames, as CPython 3.10 to 3.13 keeps them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "channel/stacks/block.hpp"

namespace gpuprof::channel {

// Offsets in bytes. They are the same in all patch releases of a version, and 0 where it has no such field.
struct PythonLayout {
  static constexpr uint32_t kFirstVersion = 10;
  static constexpr uint32_t kLastVersion = 13;
  static constexpr Address kType = 8;
  static constexpr Address kLength = 16;
  // A PyThreadState leads to that of the thread which came after it.
  static constexpr Address kNewerThread = 0;
  static constexpr Address kOlderThread = 8;

  // The innermost frame is in the thread's state, or else in the innermost record of a call of the
  // interpreter. Those records lie on the native stack.
  struct {
    uint8_t self, frame, call;
  } thread;
  struct {
    uint8_t frame, caller;
  } call;
  // From 3.11 on, `mark` tells at which frame a call of the interpreter ends.
  struct {
    uint8_t caller, code, instruction, mark;
  } frame;
  struct {
    uint8_t first_line, file, name, lines, instructions;
  } code;
  // Where a string's characters begin.
  struct {
    uint8_t ascii, other;
  } text;

  static const PythonLayout& of(uint32_t version) {
    static constexpr std::array<PythonLayout, 4> kAll = {{
        {{176, 24, 48}, {0, 8}, {24, 32, 96, 0}, {40, 104, 112, 120, 0}, {48, 72}},
        {{152, 0, 56}, {8, 16}, {48, 32, 56, 68}, {72, 112, 128, 136, 184}, {48, 72}},
        {{136, 0, 56}, {0, 8}, {8, 0, 56, 70}, {68, 112, 128, 136, 192}, {40, 56}},
        {{152, 72, 0}, {0, 0}, {8, 0, 56, 70}, {68, 112, 128, 136, 200}, {40, 56}},
    }};
    return kAll[std::clamp(version, kFirstVersion, kLastVersion) - kFirstVersion];
  }
};

// Walks one thread's frames outwards, a call of the interpreter at a time. The thread may have been stopped
// as it changed them, so nothing that is read is trusted.
template <class Process>
class PythonFrames {
 public:
  PythonFrames(Process& process, const StackBlock& block, Address thread) noexcept
      : process_(process),
        code_type_(block.python_code_type),
        version_(block.python_version),
        layout_(PythonLayout::of(version_)) {
    if (thread == 0 || version_ == 0 || block.is_unreadable) return;
    if (layout_.thread.call != 0) call_ = process_.read_python(thread + layout_.thread.call);
    frame_ = process_.read_python(layout_.thread.frame != 0 ? thread + layout_.thread.frame
                                                            : call_ + layout_.call.frame);
    find_call();
  }

  bool has_more() const { return frame_ != 0; }
  // Where on the native stack the call that runs the next frames lies.
  Address place() const { return call_; }

  // Gives `add` each frame of that call.
  void take_call(auto add) noexcept {
    for (bool is_last = false; frame_ != 0 && !is_last; step()) {
      is_last = version_ == 10 || is_marked(frame_);
      if (!is_last || version_ < 12) take_frame(add);
    }
    if (version_ < 12) call_ = process_.read_python(call_ + layout_.call.caller);
    find_call();
  }

 private:
  static constexpr int kMaxFrames = 4096;

  void step() { frame_ = ++frames_ < kMaxFrames ? process_.read_python(frame_ + layout_.frame.caller) : 0; }

  // In 3.11 it is the call's outermost frame. Later it is one more, without code, on the native stack.
  bool is_marked(Address frame) {
    constexpr uint8_t kOwnedByNativeStack = 3;
    const Address mark = layout_.frame.mark;
    const auto value = static_cast<uint8_t>(process_.read_python(frame + mark / 8 * 8) >> (mark % 8 * 8));
    return version_ == 11 ? value != 0 : value == kOwnedByNativeStack;
  }

  void find_call() {
    if (version_ < 12) return;
    call_ = frame_;
    for (int left = kMaxFrames; call_ != 0 && left > 0 && !is_marked(call_); --left)
      call_ = process_.read_python(call_ + layout_.frame.caller);
  }

  void take_frame(auto& add) {
    const Address code = process_.read_python(frame_ + layout_.frame.code);
    if (process_.read_python(code + PythonLayout::kType) != code_type_) return;
    // Another code object may have had this address.
    uint64_t key = code;
    for (const Address field :
         {layout_.code.first_line, layout_.code.file, layout_.code.name, layout_.code.lines})
      key = (key ^ key >> 29U ^ process_.read_python(code + field / 8 * 8)) * 0x9e3779b97f4a7c15;
    const uint64_t word = process_.read_python(frame_ + layout_.frame.instruction);
    const int64_t instruction = version_ == 10
                                    ? static_cast<int32_t>(word)
                                    : static_cast<int64_t>(word - code - layout_.code.instructions) / 2;
    if (const uint32_t id = process_.id_of_code(code, key >> 24U))
      add(spool::StackFrame::of_python(id, std::max<int64_t>(instruction, 0)));
  }

  Process& process_;
  const Address code_type_;
  const uint32_t version_;
  const PythonLayout& layout_;
  Address frame_ = 0;
  Address call_ = 0;
  int frames_ = 0;
};

}  // namespace gpuprof::channel
