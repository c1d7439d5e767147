// Other threads may be running the code, so only one byte of each call changes: it becomes a `test` of the
// same length, which touches only flags that a call may change too. The code is written as a debugger does
// it, so that no page is ever writable.

#include "runtime/hooks/hook_removal.hpp"

#if defined(__x86_64__)

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>

#include "runtime/hooks/frame_descriptions.hpp"

extern "C" {
[[gnu::visibility("hidden")]] void gpuprof_entry_hook();
[[gnu::visibility("hidden")]] void gpuprof_exit_hook();
}

namespace gpuprof::runtime {
namespace {

constexpr size_t kMaxFunctionBytes = 1U << 20U;
constexpr uint32_t kEndBranch = 0xfa1e0ff3;
constexpr uint8_t kBoundPrefix = 0xf2;
constexpr uint16_t kIndirectJump = 0x25ff;
// The stubs of link_object.c begin with a cmpq of their slot and a je.
constexpr uint16_t kCompareSlot = 0x8348;
constexpr size_t kGuardBytes = 10;

struct CallForm {
  size_t length;
  uint8_t opcode;
  uint8_t idle_opcode;
  bool is_indirect;
};

constexpr std::array kCallForms = {CallForm{6, 0xff, 0x85, true}, CallForm{5, 0xe8, 0xa9, false}};
constexpr uint8_t kRipRelativeCall = 0x15;

// For a forked child, which has the code but not the queue.
decltype(channel::ProcessBlock::removed_hooks) latest_removed{};
size_t removed_count = 0;

// A library may be unloaded at any time, so nothing is read through a pointer.
class Memory {
 public:
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  template <class T>
  T at(uint64_t address) const {
    T value{};
    return read(address, &value, sizeof value) ? value : T{};
  }

  bool read(uint64_t address, void* to, size_t bytes) const {
    return pread(descriptor_, to, bytes, static_cast<off_t>(address)) == static_cast<ssize_t>(bytes);
  }

  bool lend_to(channel::Sender& spool) const { return descriptor_ >= 0 && spool.lend_memory(descriptor_); }

  // False, with no change, if the spooler could not undo it.
  bool make_idle(uint64_t address, const CallForm& form, channel::ProcessBlock& block) const {
    if (block.hooks_removed - block.hooks_restored == block.removed_hooks.size() ||
        pwrite(descriptor_, &form.idle_opcode, 1, static_cast<off_t>(address)) != 1)
      return false;
    const channel::RemovedHook hook{address, form.opcode, at<std::array<uint8_t, 5>>(address)};
    latest_removed[removed_count++ % latest_removed.size()] = hook;
    block.removed_hooks[block.hooks_removed % block.removed_hooks.size()] = hook;
    ++block.hooks_removed;
    return true;
  }

  // What the four bytes before `end` point to.
  uint64_t operand(uint64_t end) const { return end + at<int32_t>(end - 4); }

 private:
  // Where there is no /proc, every read fails.
  const int descriptor_ = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
};

uint64_t past_stub(const Memory& memory, uint64_t target) {
  uint64_t jump = target + (memory.at<uint32_t>(target) == kEndBranch ? 4 : 0);
  if (memory.at<uint16_t>(jump) == kCompareSlot) jump += kGuardBytes;
  if (memory.at<uint8_t>(jump) == kBoundPrefix) ++jump;
  return memory.at<uint16_t>(jump) == kIndirectJump ? memory.at<uint64_t>(memory.operand(jump + 6)) : target;
}

std::optional<CallForm> call_of(const Memory& memory, uint64_t end, void (*hook)()) {
  for (const CallForm& form : kCallForms) {
    const auto start = memory.at<std::array<uint8_t, 2>>(end - form.length);
    if (start[0] != form.opcode || (form.is_indirect && start[1] != kRipRelativeCall)) continue;
    const uint64_t target = form.is_indirect ? memory.at<uint64_t>(memory.operand(end)) : memory.operand(end);
    if (past_stub(memory, target) == reinterpret_cast<uint64_t>(hook)) return form;
  }
  return {};
}

// From `site` to the function's end. Its cold part lies elsewhere, and the rare exits there do no harm.
size_t bytes_after(const Memory& memory, uint64_t site) {
  const std::optional<FrameDescription> found = frame_description_of(site - 1);
  // The start is relative to its own field, and the length follows it.
  if (!found || memory.operand(found->entry + 12) - 4 != found->function) return 0;
  const uint64_t bytes = found->function + memory.at<uint32_t>(found->entry + 12) - site;
  return bytes <= kMaxFunctionBytes ? bytes : 0;
}

}  // namespace

uint64_t entry_hook_of(uint64_t function) noexcept {
  // Each has a function, and in its low byte how far into it the call ends, or 0.
  static std::array<std::atomic<uint64_t>, 4096> known{};
  std::atomic<uint64_t>& entry = known[function / 16 % known.size()];
  uint64_t found = entry;
  if (found >> 8U != function) {
    const Memory memory;
    // An endbr64, a push of r10 or Clang's sled may come first.
    constexpr std::array<uint8_t, 11> kEnds = {5, 6, 7, 8, 9, 10, 11, 12, 15, 16, 20};
    const auto* const end = std::ranges::find_if(kEnds, [&](uint8_t bytes) {
      return call_of(memory, function + bytes, gpuprof_entry_hook).has_value();
    });
    entry = found = function << 8U | (end != kEnds.end() ? *end : 0);
  }
  return (found & UINT8_MAX) != 0 ? function + (found & UINT8_MAX) : 0;
}

void hand_over_removed_hooks(channel::Sender& spool) noexcept {
  if (removed_count == 0 || !Memory().lend_to(spool)) return;
  const size_t count = std::min(removed_count, latest_removed.size());
  for (size_t i = 0; i < count; ++i)
    spool.block().removed_hooks[i] = latest_removed[(removed_count - count + i) % latest_removed.size()];
  spool.block().hooks_removed = count;
}

void remove_hooks(uint64_t site, channel::Sender& spool) noexcept {
  const Memory memory;
  const std::optional<CallForm> entry = call_of(memory, site, gpuprof_entry_hook);
  if (!entry || !memory.lend_to(spool)) return;
  // The exits go first: one whose entry had left no mark would be recorded.
  bool has_exit = false;
  std::array<uint8_t, 256> code{};
  for (size_t offset = 0, bytes = bytes_after(memory, site); offset < bytes; ++offset) {
    const size_t place = offset % code.size();
    if (place == 0 && !memory.read(site + offset, code.data(), std::min(code.size(), bytes - offset))) return;
    const auto* const form = std::ranges::find(kCallForms, code[place], &CallForm::opcode);
    if (form == kCallForms.end() || offset + form->length >= bytes) continue;
    const std::optional<CallForm> exit = call_of(memory, site + offset + form->length, gpuprof_exit_hook);
    if (!exit || exit->length != form->length) continue;
    if (!memory.make_idle(site + offset, *exit, spool.block())) return;
    has_exit = true;
  }
  if (has_exit) memory.make_idle(site - entry->length, *entry, spool.block());
}

}  // namespace gpuprof::runtime

#else

#include "common/arm_code.hpp"

uint64_t gpuprof::runtime::entry_hook_of(uint64_t function) noexcept {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the unwinder gives addresses as numbers.
  const auto* code = reinterpret_cast<const uint32_t*>(function);
  if (*code == arm::kCallTarget) ++code;
  const bool is_hooked = code[0] == (arm::kPushWithLink | arm::kScratchRegister) && arm::is_call(code[1]) &&
                         code[2] == (arm::kPopWithLink | arm::kScratchRegister);
  return is_hooked ? reinterpret_cast<uint64_t>(&code[2]) : 0;
}

// Arm does not allow for one byte of a call to change while it runs.
void gpuprof::runtime::hand_over_removed_hooks(channel::Sender& /*spool*/) noexcept {}
void gpuprof::runtime::remove_hooks(uint64_t /*site*/, channel::Sender& /*spool*/) noexcept {}

#endif
