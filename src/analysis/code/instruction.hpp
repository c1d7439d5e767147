// What the bits of a machine instruction say, from Volta on. NVIDIA does not document them; these fields were
// checked against nvdisasm for sm_75 to sm_120.
#pragma once

#include <optional>

#include "events/measurements.hpp"

namespace gpuprof::analysis::code {

enum class Operation : uint8_t {
  fp32,
  fp64,
  fp16,
  tensor,
  // Hopper's wgmma, which runs behind the warp's back.
  asynchronous_tensor,
  special,
  conversion,
  integer,
  integer_multiply,
  // Comparisons, selections and moves.
  comparison,
  move,
  // Of the registers that a warp's threads share.
  uniform,
  global_load,
  global_store,
  global_atomic,
  shared_load,
  shared_store,
  shared_atomic,
  local_load,
  local_store,
  constant_load,
  texture,
  asynchronous_copy,
  shuffle,
  special_register,
  barrier,
  // Fences, sleeps and barriers in shared memory.
  wait,
  branch,
  other
};

inline constexpr uint8_t kZeroRegister = 255;
inline constexpr uint8_t kScoreboards = 6;

struct Registers {
  uint8_t first = kZeroRegister;
  uint8_t count = 0;
};

struct Instruction {
  events::MachineInstruction bits{};
  Operation operation = Operation::other;
  bool is_predicated = false;

  // The compiler's schedule: the cycles until the next may issue, the scoreboard that is held until the result
  // is there, and a mask of the scoreboards that it waits for.
  uint8_t stall_cycles = 1;
  std::optional<uint8_t> scoreboard{};
  uint8_t waits_for = 0;

  Registers result{};
  // Known for integer instructions, moves and conversions. Those of an access are its address.
  std::vector<uint8_t> sources{};
  std::optional<uint32_t> immediate{};

  // Of an access: what each thread moves, and what is added to the register of its address. The latter is
  // empty if more than those two decide what it reads.
  uint8_t bytes = 0;
  std::optional<uint32_t> displacement{};
  // The offset to which it jumps.
  std::optional<uint64_t> target{};

  bool is_access() const { return operation >= Operation::global_load && operation <= Operation::asynchronous_copy; }
  bool is_store() const { return operation == Operation::global_store || operation == Operation::shared_store || operation == Operation::local_store; }
  bool is_call() const;
  bool converts_doubles() const;
  // The two ends of the reciprocal with which a division of integers begins, and its quotient.
  bool rounds_integer_up() const;
  bool multiplies_high() const;
  // Of the special function pipe: the first guesses of a double's reciprocal and of its root.
  bool guesses_reciprocal() const;
  bool guesses_root() const;
  bool checks_division() const;
};

Instruction decode(const events::MachineInstruction& bits);

}  // namespace gpuprof::analysis::code
