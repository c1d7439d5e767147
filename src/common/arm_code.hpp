// The few instructions of 64-bit Arm that hooks are made of and known by.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

namespace gpuprof::arm {

inline constexpr uint32_t kNoOperation = 0xd503201f;
// bti c
inline constexpr uint32_t kCallTarget = 0xd503245f;
// b and bl, whose low bits are a distance in instructions.
inline constexpr uint32_t kJump = 0x14000000;
inline constexpr uint32_t kCall = 0x94000000;
inline constexpr uint32_t kDistanceBits = 0x03ffffff;
// stp x0, x30, [sp, -16]! and the ldp that undoes it. The first register's number is added.
inline constexpr uint32_t kPushWithLink = 0xa9bf7be0;
inline constexpr uint32_t kPopWithLink = 0xa8c17be0;
inline constexpr uint32_t kScratchRegister = 16;

constexpr bool is_jump(uint32_t instruction) { return (instruction & ~kDistanceBits) == kJump; }
constexpr bool is_call(uint32_t instruction) { return (instruction & ~kDistanceBits) == kCall; }
constexpr bool is_jump_by_register(uint32_t instruction) { return (instruction & 0xfffffc1fU) == 0xd61f0000; }
constexpr uint32_t register_of_jump(uint32_t instruction) { return instruction >> 5U & 31U; }
// Of a jump or call at `address`.
constexpr uint64_t target_of(uint32_t instruction, uint64_t address) {
  return address + static_cast<int32_t>(instruction << 6U) / 16;
}

inline std::string code(std::initializer_list<uint32_t> instructions) {
  return {reinterpret_cast<const char*>(instructions.begin()), instructions.size() * sizeof(uint32_t)};
}

}  // namespace gpuprof::arm
