#include "runtime/hooks/machine.hpp"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "common/arm_code.hpp"

// NOLINTBEGIN(performance-no-int-to-ptr): the hooks give addresses as numbers.
namespace gpuprof::runtime {

#if defined(__x86_64__)

namespace {

// Moves past these bytes if they come next.
bool skip(uintptr_t& code, std::string_view bytes) {
  const auto* const next = reinterpret_cast<const char*>(code);
  if (std::ranges::mismatch(bytes, std::string_view(next, bytes.size())).in1 != bytes.end()) return false;
  code += bytes.size();
  return true;
}

uintptr_t target_of_operand(uintptr_t operand) {
  int32_t distance = 0;
  std::memcpy(&distance, reinterpret_cast<const void*>(operand), sizeof distance);
  return operand + sizeof distance + distance;
}

}  // namespace

JumpTarget target_of_jump(uintptr_t jump, uintptr_t /*frame*/) noexcept {
  if (skip(jump, "\xe9")) jump = target_of_operand(jump);
  skip(jump, "\xf3\x0f\x1e\xfa");
  skip(jump, "\xf2");
  return {.slot = skip(jump, "\xff\x25") ? target_of_operand(jump) : 0};
}

bool has_shadow_stack() noexcept {
  uint64_t pointer = 0;
  // rdsspq, which does nothing without one.
  __asm__ volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(pointer));
  return pointer != 0;
}

#else

JumpTarget target_of_jump(uintptr_t jump, uintptr_t frame) noexcept {
  const uint32_t instruction = *reinterpret_cast<const uint32_t*>(jump);
  // The hook's caller has saved the register.
  if (!arm::is_jump(instruction)) return {.code = reinterpret_cast<const uintptr_t*>(frame)[-1]};
  const auto* code = reinterpret_cast<const uint32_t*>(arm::target_of(instruction, jump));
  if (*code == arm::kCallTarget) ++code;
  // A PLT has adrp x16, PAGE and then ldr x17, [x16, OFFSET].
  if ((code[0] & 0x9f00001fU) != 0x90000010 || (code[1] & 0xffc003ffU) != 0xf9400211) return {};
  const int64_t pages =
      static_cast<int32_t>((code[0] & 0x00ffffe0U) << 8U | (code[0] >> 29U & 3U) << 11U) / 2048;
  const uintptr_t page = (reinterpret_cast<uintptr_t>(code) & ~uintptr_t{4095}) + pages * 4096;
  return {.slot = page + (code[1] >> 10U & 4095U) * sizeof(void*)};
}

bool has_shadow_stack() noexcept {
  uint64_t lacks_one = 0;
  // chkfeat, which does nothing without one.
  __asm__ volatile("mov x16, 1\nhint 40\nmov %0, x16" : "=r"(lacks_one) : : "x16");
  return lacks_one == 0;
}

#endif

}  // namespace gpuprof::runtime
// NOLINTEND(performance-no-int-to-ptr)
