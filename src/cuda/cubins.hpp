// The program's GPU code, for its instructions and their source lines. Any thread may call these.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "cuda/line_table.hpp"
#include "events/measurements.hpp"

namespace gpuprof::cuda {

struct InstructionAddress {
  // The low half of CUPTI's checksum of the cubin.
  uint32_t cubin = 0;
  std::string function;
  uint64_t offset = 0;
  auto operator<=>(const InstructionAddress&) const = default;
};

struct Instruction {
  CodePlace place{};
  events::MachineInstruction code{};
};

// Copies it, up to a limit for all, and returns its InstructionAddress::cubin. Throws Error.
uint32_t keep_cubin(std::span<const char> cubin);
Instruction describe_instruction(const InstructionAddress& address);

}  // namespace gpuprof::cuda
