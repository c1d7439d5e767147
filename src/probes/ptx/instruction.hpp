// What a PTX instruction does, as far as it is counted. docs/probed-counts.md has the definitions.
#pragma once

#include "probes/ptx/module.hpp"

namespace gpuprof::ptx {

// Parameters' moves, unconditional jumps and returns have none, as they seldom become machine instructions.
enum class InstructionClass { none, floating, integer, tensor, memory, branch, call, barrier, other };
// gpuprof_probe.cuh has these numbers too.
enum class Space { generic, global, shared, local, constant };

std::string_view name_of(InstructionClass kind);
std::string_view name_of(Space space);

struct Access {
  Space space = Space::generic;
  bool reads = false;
  bool writes = false;
  // Of one thread. If a register gives them, this is 1.
  uint32_t bytes = 0;
  std::string_view bytes_register{};
  // With its brackets.
  Tokens address{};
};

struct Instruction {
  explicit Instruction(const Statement& statement);

  InstructionClass kind = InstructionClass::other;
  // The last that it names, such as "f32", or "".
  std::string_view type;
  // What each thread whose guard holds adds to quantities, beside bytes.
  std::vector<std::pair<std::string, int64_t>> work;
  std::vector<Access> accesses;
  // It has one access, of so many bytes at each thread's address.
  bool is_plain_access = false;
};

// 0 for what is no type.
uint32_t bits_of_type(std::string_view type);

}  // namespace gpuprof::ptx
