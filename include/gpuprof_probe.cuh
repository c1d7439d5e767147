// For probes of your own, which `gpucc --gpucc-probe=FILE.cu` puts into every kernel. See docs/own-probes.md.
//
//   GPUPROF_PROBE_COUNTER(zeros_stored, "Stores of 0 to global memory");
//   GPUPROF_ON_INSTRUCTION(store, global, at) {
//     if (at.bits == 0) zeros_stored::add(at);
//   }
#pragma once

#include <stdint.h>

// Results, which PAPI and the reports know by these names. A histogram's bins are named NAME_BIN.
#define GPUPROF_PROBE_COUNTER(name, description) GPUPROF_RESULT_(Counter, 0, name, description, "", ())
#define GPUPROF_PROBE_MAXIMUM(name, description) GPUPROF_RESULT_(Maximum, 1, name, description, "", ())
#define GPUPROF_PROBE_MINIMUM(name, description) GPUPROF_RESULT_(Minimum, 2, name, description, "", ())
#define GPUPROF_PROBE_FIRST_LINE(name, description) GPUPROF_RESULT_(FirstLine, 3, name, description, "", ())
#define GPUPROF_PROBE_HISTOGRAM(name, description, ...) \
  GPUPROF_RESULT_(Histogram, 0, name, description, #__VA_ARGS__, (enum {__VA_ARGS__, gpuprof_bins};))

// Hooks, each followed by its body. Every thread runs them, and `at` names what they are told.
#define GPUPROF_ON_KERNEL_START(at) GPUPROF_HOOK_(start, any, Place, at, __COUNTER__)
#define GPUPROF_ON_KERNEL_END(at) GPUPROF_HOOK_(end, any, Place, at, __COUNTER__)
#define GPUPROF_ON_BASIC_BLOCK(at) GPUPROF_HOOK_(block, any, BasicBlock, at, __COUNTER__)
#define GPUPROF_ON_INSTRUCTION(kind, space, at)                                        \
  static_assert(sizeof(gpuprof::Class::kind) + sizeof(gpuprof::Space::space) > 0, ""); \
  GPUPROF_HOOK_(kind, space, Instruction, at, __COUNTER__)

// gpucc runs a hook in place, and leaves its inputs in registers. It puts their names for the zeros, which
// are there for ptxas to check the probe by itself.
#define GPUPROF_INPUT_(Type, bits, constraint, name)                                  \
  [] {                                                                                \
    Type input;                                                                       \
    asm("mov.b" #bits " %0, 0 /*for %%gpuprof_" #name "*/;" : "=" constraint(input)); \
    return input;                                                                     \
  }()
#define GPUPROF_INPUT32_(name) GPUPROF_INPUT_(uint32_t, 32, "r", name)
#define GPUPROF_INPUT64_(name) GPUPROF_INPUT_(uint64_t, 64, "l", name)

namespace gpuprof {

// `memory` is the three before it, and copies, textures and the loads of matrices.
enum class Class {
  any,
  load,
  store,
  atomic,
  memory,
  floating,
  integer,
  tensor,
  branch,
  call,
  barrier,
  other
};
enum class Space { any, global, shared, local, constant };
enum class Format { unsigned_integer, signed_integer, floating, bfloat };

struct Place {
  // 0 without line information.
  uint32_t line;
  // Those of the warp that are here together, as __activemask() gives them.
  uint32_t lanes;
  // The results of this line.
  uint64_t row;

  __device__ __forceinline__ Place()
      : line(GPUPROF_INPUT32_(line)), lanes(GPUPROF_INPUT32_(lanes)), row(GPUPROF_INPUT64_(row)) {}

  __device__ __forceinline__ static uint32_t lane() {
    uint32_t index;
    asm("mov.u32 %0, %%laneid;" : "=r"(index));
    return index;
  }
  // True in one of `lanes`, for what is counted once a warp.
  __device__ __forceinline__ bool is_first_lane() const { return lane() + 1 == __ffs(lanes); }
};

struct BasicBlock : Place {
  uint32_t instructions;
  uint32_t loop_depth;
  // Each trip of a loop begins here, and `line` is the loop's.
  bool is_loop_header;

  __device__ __forceinline__ BasicBlock()
      : instructions(GPUPROF_INPUT32_(instructions)),
        loop_depth(GPUPROF_INPUT32_(depth)),
        is_loop_header(GPUPROF_INPUT32_(is_header) != 0) {}
};

struct Instruction : Place {
  // Of a load, a store or an atomic. Other instructions have 0, 0 and Space::any.
  uint64_t address;
  uint32_t bytes;
  Space space;
  // What it computed, loaded or stored, or the first element of that. A branch has 1 if it is taken.
  uint64_t bits;
  Format format;
  uint32_t width;
  // Of floating-point and integer instructions, up to three.
  uint32_t operands;
  uint64_t operand_bits[3];

  __device__ __forceinline__ Instruction()
      : address(GPUPROF_INPUT64_(address)),
        bytes(GPUPROF_INPUT32_(bytes)),
        space(static_cast<Space>(GPUPROF_INPUT32_(space))),
        bits(GPUPROF_INPUT64_(bits)),
        format(static_cast<Format>(GPUPROF_INPUT32_(format))),
        width(GPUPROF_INPUT32_(width)),
        operands(GPUPROF_INPUT32_(operands)),
        operand_bits{GPUPROF_INPUT64_(operand0), GPUPROF_INPUT64_(operand1), GPUPROF_INPUT64_(operand2)} {}

  __device__ __forceinline__ double value() const { return number_in(bits); }
  // 0 beyond the last.
  __device__ __forceinline__ double operand(uint32_t index) const {
    return number_in(index == 0   ? operand_bits[0]
                     : index == 1 ? operand_bits[1]
                     : index == 2 ? operand_bits[2]
                                  : 0);
  }

 private:
  __device__ __forceinline__ double number_in(uint64_t word) const {
    const uint32_t unused = 64 - width;
    if (format == Format::unsigned_integer) return static_cast<double>(word << unused >> unused);
    if (format == Format::signed_integer)
      return static_cast<double>(static_cast<int64_t>(word << unused) >> unused);
    if (width == 64) return __longlong_as_double(word);
    if (width == 32 || format == Format::bfloat)
      return __uint_as_float(static_cast<uint32_t>(word) << (32 - width));
    float single;
    asm("cvt.f32.f16 %0, %1;" : "=f"(single) : "h"(static_cast<uint16_t>(word)));
    return single;
  }
};

namespace detail {

// The lanes that add the same to one word do so with one atomic.
__device__ __forceinline__ void add(const Place& at, uint32_t word, uint64_t amount) {
  const uint64_t address = at.row + 8 * word;
  const uint32_t active = __activemask();
  const uint32_t alike = __match_any_sync(active, address) & __match_any_sync(active, amount);
  if (Place::lane() + 1 == __ffs(alike))
    asm volatile("red.global.add.u64 [%0], %1;" ::"l"(address), "l"(amount * __popc(alike)));
}

__device__ __forceinline__ void raise(const Place& at, uint32_t word, uint64_t key) {
  const uint64_t address = at.row + 8 * word;
  uint64_t known;
  asm volatile("ld.global.cg.u64 %0, [%1];" : "=l"(known) : "l"(address));
  if (key > known) asm volatile("red.global.max.u64 [%0], %1;" ::"l"(address), "l"(key));
}

// Greater numbers have greater keys.
__device__ __forceinline__ uint64_t key_of(double value) {
  const uint64_t bits = __double_as_longlong(value);
  return bits >> 63 != 0 ? ~bits : bits | uint64_t{1} << 63;
}

template <class Result>
struct Counter {
  __device__ __forceinline__ static void add(const Place& at, uint64_t amount = 1) {
    detail::add(at, Result::gpuprof_word(), amount);
  }
};

template <class Result>
struct Histogram {
  // A bin beyond the last is the last.
  __device__ __forceinline__ static void add(const Place& at, uint32_t bin, uint64_t amount = 1) {
    detail::add(at, Result::gpuprof_word() + min(bin, static_cast<uint32_t>(Result::gpuprof_bins) - 1),
                amount);
  }
};

// These two pass over NaNs.
template <class Result>
struct Maximum {
  __device__ __forceinline__ static void note(const Place& at, double value) {
    if (value == value) raise(at, Result::gpuprof_word(), key_of(value));
  }
};

template <class Result>
struct Minimum {
  __device__ __forceinline__ static void note(const Place& at, double value) {
    if (value == value) raise(at, Result::gpuprof_word(), ~key_of(value));
  }
};

// The line that was noted first, by the GPU's timer. Of two in one step of it, the lower is taken.
template <class Result>
struct FirstLine {
  __device__ __forceinline__ static void note(const Place& at) {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    raise(at, Result::gpuprof_word(), ~now - 1);
  }
};

}  // namespace detail
}  // namespace gpuprof

#define GPUPROF_RESULT_(Kind, combination, name, description, bins, members)                    \
  extern "C" {                                                                                  \
  __device__ char gpuprof_result_##name[] = #combination "\t" #name "\t" bins "\t" description; \
  }                                                                                             \
  struct name : gpuprof::detail::Kind<name> {                                                   \
    GPUPROF_UNWRAP_ members __device__ __forceinline__ static uint32_t gpuprof_word() {         \
      uint32_t word;                                                                            \
      asm("mov.u32 %0, 0 /*for gpuprof_word_" #name "*/;" : "=r"(word));                        \
      return word;                                                                              \
    }                                                                                           \
  }
#define GPUPROF_UNWRAP_(...) __VA_ARGS__

#define GPUPROF_HOOK_(event, space, Type, at, number) GPUPROF_NUMBERED_HOOK_(event, space, Type, at, number)
#define GPUPROF_NUMBERED_HOOK_(event, space, Type, at, number)                           \
  static __device__ __forceinline__ void gpuprof_body_##number(const gpuprof::Type& at); \
  extern "C" __device__ void gpuprof_hook_##event##_##space##_##number() {               \
    gpuprof_body_##number(gpuprof::Type());                                              \
  }                                                                                      \
  static __device__ __forceinline__ void gpuprof_body_##number(const gpuprof::Type& at)
