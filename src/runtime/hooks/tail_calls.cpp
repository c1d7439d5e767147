#include "runtime/hooks/tail_calls.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>

#include "common/imports.h"
#include "runtime/core/session.hpp"
#include "runtime/hooks/frame_descriptions.hpp"
#include "runtime/hooks/hook_state.h"
#include "runtime/hooks/machine.hpp"

namespace gpuprof::runtime {

struct TailCall {
  std::atomic<uintptr_t> return_address;
  std::atomic<uint64_t> jump;
};
static_assert(sizeof(TailCall) == GPUPROF_TRAMPOLINE_BYTES);

}  // namespace gpuprof::runtime

// Shared with the hooks in assembly. Each entry lies as far into its table as its trampoline does.
#pragma GCC visibility push(hidden)
extern "C" {
constinit std::array<gpuprof::runtime::TailCall, GPUPROF_TRAMPOLINES> gpuprof_tail_calls{};
extern const uint8_t gpuprof_trampolines[];
}
#pragma GCC visibility pop

// NOLINTBEGIN(performance-no-int-to-ptr): the hooks give addresses as numbers.
namespace gpuprof::runtime {
namespace {

constexpr size_t kMaxProbes = 64;

std::array<std::atomic<uintptr_t>, 4096> loader_slots{};
std::atomic<size_t> loader_slot_count = 0;
std::atomic<bool> has_entries = false;
std::atomic<bool> has_gprof = false;

const TailCall* entry_behind(uintptr_t return_address) {
  const size_t index = (return_address - reinterpret_cast<uintptr_t>(gpuprof_trampolines)) / sizeof(TailCall);
  return index < gpuprof_tail_calls.size() ? &gpuprof_tail_calls[index] : nullptr;
}

bool jumps_to_loader(uint64_t jump, uintptr_t frame) {
  const std::span slots(loader_slots.data(), std::min(loader_slot_count.load(), loader_slots.size()));
  const JumpTarget target = target_of_jump(jump, frame);
  if (target.slot != 0) return std::find(slots.begin(), slots.end(), target.slot) != slots.end();
  const auto is = [&](auto* function) { return target.code == reinterpret_cast<uintptr_t>(function); };
  return is(dlopen) || is(dlmopen) || is(dlsym) || is(dlvsym);
}

// The last entry stays empty, and ends the search in hooks_x86_64.S. Null if there is no room.
const TailCall* find(uintptr_t return_address, uint64_t jump, bool may_add) {
  const size_t first = static_cast<uint32_t>(return_address + jump) * GPUPROF_SITE_MULTIPLIER >>
                       (32 - GPUPROF_TRAMPOLINE_BITS);
  static_assert((1U << GPUPROF_TRAMPOLINE_BITS) + kMaxProbes <= GPUPROF_TRAMPOLINES);
  for (TailCall& entry : std::span(gpuprof_tail_calls).subspan(first, kMaxProbes)) {
    uintptr_t known = entry.return_address;
    if (known == 0 && !may_add) break;
    if (known == 0 && entry.return_address.compare_exchange_strong(known, return_address)) {
      entry.jump = jump;
      has_entries = true;
      return &entry;
    }
    if (known == return_address && entry.jump == jump) return &entry;
  }
  return nullptr;
}

}  // namespace

uint64_t follow_tail_call(uint64_t jump, uintptr_t frame) noexcept {
  uintptr_t& return_address = *reinterpret_cast<uintptr_t*>(frame);
  const TailCall* const earlier = entry_behind(return_address);
  if (jumps_to_loader(jump, frame)) {
    if (earlier != nullptr) return_address = earlier->return_address;
    return GPUPROF_TAIL_CALLS_RETURNED;
  }
  if (earlier != nullptr) {
    // Only so that the hook knows this jump next time.
    find(GPUPROF_TAIL_CALLS_RETURNED, jump, true);
    return jump;
  }
  if (has_shadow_stack() || has_gprof) return 0;
  const TailCall* entry = find(return_address, jump, false);
  // Code without unwind tables, such as a virtual machine's, may read the return address that it left.
  if (entry == nullptr && !frame_description_of(return_address - 1)) return 0;
  if (entry == nullptr) entry = find(return_address, jump, true);
  if (entry == nullptr) {
    current_session()->spool().count_loss(
        "tail calls that end their caller early, as too many places make them");
    return 0;
  }
  return_address = reinterpret_cast<uintptr_t>(gpuprof_trampolines) + GPUPROF_TRAMPOLINE_ENTRY +
                   (entry - gpuprof_tail_calls.data()) * sizeof(TailCall);
  return jump;
}

uint64_t tail_call_behind(uintptr_t return_address) noexcept {
  const TailCall* const entry = entry_behind(return_address);
  return entry != nullptr ? entry->jump.load() : 0;
}

bool has_followed_tail_calls() noexcept { return has_entries.load(std::memory_order_relaxed); }

TailCallTables tail_call_tables() noexcept {
  return {reinterpret_cast<uintptr_t>(gpuprof_trampolines),
          reinterpret_cast<uintptr_t>(gpuprof_tail_calls.data()), sizeof gpuprof_tail_calls};
}

void note_reader_of_return_addresses(const Import& import) noexcept {
  if (import.name == "__monstartup" || import.name == "monstartup") has_gprof = true;
  constexpr std::array<std::string_view, 4> kNames = {"dlopen", "dlmopen", "dlsym", "dlvsym"};
  if (std::ranges::count(kNames, import.name) > 0)
    loader_slots[loader_slot_count++ % loader_slots.size()] = reinterpret_cast<uintptr_t>(import.slot);
}

}  // namespace gpuprof::runtime
// NOLINTEND(performance-no-int-to-ptr)
