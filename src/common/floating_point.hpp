#pragma once

#include <array>
#include <cstdint>

namespace gpuprof {

// While it lives arithmetic traps nothing, and afterwards the program's exception flags are as they were.
// Even a hash table divides. Unlike feholdexcept it takes only a few cycles, and needs no libm.
class FloatingPointHeld {
 public:
  FloatingPointHeld(const FloatingPointHeld&) = delete;
  FloatingPointHeld& operator=(const FloatingPointHeld&) = delete;

#if defined(__x86_64__)
  FloatingPointHeld() noexcept {
    constexpr uint32_t kSseMasks = 0x1f80;
    constexpr uint16_t kX87Masks = 0x3f;
    if ((sse_ & kSseMasks) != kSseMasks) set_sse(sse_ | kSseMasks);
    uint16_t control = 0;
    asm volatile("fnstcw %0" : "=m"(control));
    x87_traps_ = (control & kX87Masks) != kX87Masks;
    // Storing the environment masks all exceptions.
    if (x87_traps_) asm volatile("fnstenv %0" : "=m"(x87_)::"memory");
  }
  ~FloatingPointHeld() {
    if (sse() != sse_) set_sse(sse_);
    if (x87_traps_) asm volatile("fldenv %0" ::"m"(x87_) : "memory");
  }

 private:
  static uint32_t sse() noexcept {
    uint32_t state = 0;
    asm volatile("stmxcsr %0" : "=m"(state)::"memory");
    return state;
  }
  static void set_sse(uint32_t state) noexcept { asm volatile("ldmxcsr %0" ::"m"(state) : "memory"); }

  const uint32_t sse_ = sse();
  bool x87_traps_;
  std::array<uint32_t, 7> x87_;
#elif defined(__aarch64__)
  FloatingPointHeld() noexcept {
    asm volatile("mrs %0, fpcr\n mrs %1, fpsr" : "=r"(control_), "=r"(status_)::"memory");
    if ((control_ & kTraps) != 0) asm volatile("msr fpcr, %0" ::"r"(control_ & ~kTraps) : "memory");
  }
  ~FloatingPointHeld() {
    asm volatile("msr fpsr, %0" ::"r"(status_) : "memory");
    if ((control_ & kTraps) != 0) asm volatile("msr fpcr, %0" ::"r"(control_) : "memory");
  }

 private:
  static constexpr uint64_t kTraps = 0x9f00;

  uint64_t control_;
  uint64_t status_;
#else
#error "gpuprof runs on x86-64 and 64-bit Arm"
#endif
};

}  // namespace gpuprof
