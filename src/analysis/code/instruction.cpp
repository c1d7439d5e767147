#include "analysis/code/instruction.hpp"

#include <array>
#include <map>

namespace gpuprof::analysis::code {
namespace {

using events::MachineInstruction;

enum Opcode : uint32_t {
  kImad = 0x024,
  kImadWide = 0x025,
  kImadHigh = 0x027,
  kFchk = 0x102,
  kI2f = 0x106,
  kMufu = 0x108,
  kF2f64 = 0x110,
  kI2f64 = 0x112,
  kDepbar = 0x11a,
  kCall = 0x144,
  kBra = 0x147
};

// `operands` has a, b and c for the register fields that it reads, and d or D if it writes one or two registers.
struct Form {
  Operation operation;
  std::string_view operands{};
};

const std::map<uint32_t, Form>& forms() {
  using enum Operation;
  // clang-format off
  static const std::map<uint32_t, Form> known = {
      {0x002, {move, "db"}},  // MOV
      {0x003, {move, "d"}},  // P2R
      {0x004, {move}},  // R2P
      {0x005, {move, "D"}},  // CS2R
      {0x006, {comparison, "d"}},  // VOTE
      {0x007, {integer, "dab"}},  // SEL
      {0x008, {comparison, "d"}},  // FSEL
      {0x009, {comparison, "d"}},  // FMNMX
      {0x00a, {comparison, "d"}},  // FSET
      {0x00b, {comparison}},  // FSETP
      {0x00c, {integer, "ab"}},  // ISETP
      {0x00f, {integer, "dabc"}},  // VIMNMX3
      {0x010, {integer, "dabc"}},  // IADD3
      {0x011, {integer, "dabc"}},  // LEA
      {0x012, {integer, "dabc"}},  // LOP3
      {0x013, {integer, "db"}},  // IABS
      {0x016, {integer, "dabc"}},  // PRMT
      {0x017, {integer, "dab"}},  // IMNMX
      {0x019, {integer, "dabc"}},  // SHF
      {0x01a, {integer, "dab"}},  // SGXT
      {0x01b, {integer, "dab"}},  // BMSK
      {0x01c, {comparison}},  // PLOP3
      {0x020, {fp32, "d"}},  // FMUL
      {0x021, {fp32, "d"}},  // FADD
      {0x023, {fp32, "d"}},  // FFMA
      {kImad, {integer_multiply, "dabc"}},
      {kImadWide, {integer_multiply, "Dabc"}},
      {0x026, {integer_multiply, "dabc"}},  // IDP
      {kImadHigh, {integer_multiply, "dabc"}},
      {0x028, {fp64, "D"}},  // DMUL
      {0x029, {fp64, "D"}},  // DADD
      {0x02a, {fp64}},  // DSETP
      {0x02b, {fp64, "D"}},  // DFMA
      {0x030, {fp16, "d"}},  // HADD2
      {0x031, {fp16, "d"}},  // HFMA2
      {0x032, {fp16, "d"}},  // HMUL2
      {0x033, {fp16, "d"}},  // HSET2
      {0x034, {fp16}},  // HSETP2
      {0x035, {fp16, "d"}},  // HFMA2.MMA
      {0x036, {integer, "dab"}},  // VIADD
      {0x037, {tensor, "D"}},  // IMMA
      {0x03b, {shared_load, "da"}},  // LDSM
      {0x03c, {tensor, "D"}},  // HMMA
      {0x03e, {conversion, "d"}},  // F2FP
      {0x03f, {tensor, "D"}},  // DMMA
      {0x045, {conversion, "db"}},  // I2FP
      {0x046, {integer, "dabc"}},  // VIADDMNMX
      {0x048, {integer, "dab"}},  // VIMNMX
      {0x100, {special, "d"}},  // FLO
      {0x101, {special, "d"}},  // BREV
      {kFchk, {special}},
      {0x104, {conversion, "db"}},  // F2F
      {0x105, {conversion, "db"}},  // F2I
      {kI2f, {conversion, "db"}},
      {0x107, {conversion, "db"}},  // FRND
      {kMufu, {special, "d"}},
      {0x109, {special, "d"}},  // POPC
      {kF2f64, {conversion, "db"}},
      {0x111, {conversion, "db"}},  // F2I with 64 bits
      {kI2f64, {conversion, "db"}},
      {0x113, {conversion, "Db"}},  // FRND with 64 bits
      {0x119, {special_register, "d"}},  // S2R
      {0x11d, {barrier}},  // BAR
      {0x141, {branch}},  // BSYNC
      {0x143, {branch}},  // CALL.ABS
      {kCall, {branch}},
      {0x145, {branch}},  // BSSY
      {kBra, {branch}},
      {0x148, {branch}},  // WARPSYNC
      {0x149, {branch}},  // BRX
      {0x14d, {branch}},  // EXIT
      {0x150, {branch}},  // RET
      {0x15d, {wait}},  // NANOSLEEP
      {0x160, {texture, "d"}},  // TEX
      {0x161, {texture, "d"}},
      {0x166, {texture, "d"}},  // TLD
      {0x167, {texture, "d"}},
      {0x180, {global_load, "da"}},  // LD
      {0x181, {global_load, "da"}},  // LDG
      {0x182, {constant_load, "da"}},  // LDC
      {0x183, {local_load, "da"}},  // LDL
      {0x184, {shared_load, "da"}},  // LDS
      {0x185, {global_store, "a"}},  // ST
      {0x186, {global_store, "a"}},  // STG
      {0x187, {local_store, "a"}},  // STL
      {0x188, {shared_store, "a"}},  // STS
      {0x189, {shuffle, "d"}},  // SHFL
      {0x18a, {global_atomic, "da"}},  // ATOM
      {0x18c, {shared_atomic, "da"}},  // ATOMS
      {0x18d, {shared_atomic, "da"}},  // ATOMS.CAS
      {0x18e, {global_atomic, "a"}},  // RED
      {0x192, {wait}},  // MEMBAR
      {0x1a3, {global_atomic, "da"}},  // ATOMG of floats
      {0x1a6, {global_atomic, "a"}},  // REDG of floats
      {0x1a7, {wait}},  // SYNCS
      {0x1a8, {global_atomic, "da"}},  // ATOMG
      {0x1a9, {global_atomic, "da"}},  // ATOMG.CAS
      {0x1ac, {uniform}},  // LDCU
      {0x1ae, {asynchronous_copy, "a"}},  // LDGSTS
      {0x1af, {asynchronous_copy}},  // LDGDEPBAR
      {0x1c3, {special_register}},  // S2UR
      {0x1f0, {asynchronous_tensor}},  // HGMMA
      {0x1f1, {asynchronous_tensor}},  // IGMMA
      {0x1f3, {asynchronous_tensor}}};  // QGMMA
  // clang-format on
  return known;
}

// No field crosses the middle.
uint64_t field(const MachineInstruction& bits, unsigned first, unsigned count) {
  return (first < 64 ? bits.low >> first : bits.high >> (first - 64)) & ((uint64_t{1} << count) - 1);
}

Form form_of(const MachineInstruction& bits) {
  const uint32_t opcode = bits.operation();
  // Blackwell gave this number to IADD.
  if (opcode == 0x035 && bits.architecture >= 100) return {Operation::integer, "dab"};
  if (const auto known = forms().find(opcode); known != forms().end()) return known->second;
  return {opcode >= 0x080 && opcode < 0x100 ? Operation::uniform : Operation::other};
}

// The second or third operand may be an immediate, a constant or a uniform register, and then takes the
// second's place.
void read_operands(Instruction& instruction, std::string_view operands) {
  const MachineInstruction& bits = instruction.bits;
  const uint64_t layout = field(bits, 9, 3);
  const bool third_is_other = layout == 2 || layout == 3 || layout == 7;
  const auto read = [&](char name, unsigned first) {
    const auto number = static_cast<uint8_t>(field(bits, first, 8));
    if (operands.find(name) != std::string_view::npos && number != kZeroRegister) instruction.sources.push_back(number);
  };
  read('a', 24);
  if (layout == 1 || third_is_other) read('b', third_is_other ? 64 : 32);
  if (!third_is_other) read('c', 64);
  if (instruction.operation < Operation::uniform && (layout == 2 || layout == 4)) instruction.immediate = field(bits, 32, 32);
  if (operands.starts_with('d') || operands.starts_with('D'))
    instruction.result = {static_cast<uint8_t>(field(bits, 16, 8)), static_cast<uint8_t>(operands.starts_with('D') ? 2 : 1)};
}

void read_access(Instruction& instruction) {
  constexpr std::array<uint8_t, 8> kBytes = {1, 1, 2, 2, 4, 8, 16, 16};
  const MachineInstruction& bits = instruction.bits;
  const bool is_global = instruction.operation <= Operation::global_atomic;
  instruction.bytes = kBytes.at(field(bits, 73, 3));
  if (instruction.result.count > 0 && instruction.operation != Operation::global_atomic && instruction.operation != Operation::shared_atomic)
    instruction.result.count = std::max(1, instruction.bytes / 4);
  if (is_global && !instruction.sources.empty()) instruction.sources.push_back(instruction.sources.front() + 1);
  // From Ampere on the uniform register of a global access with an address of 64 bits only describes the memory.
  const bool adds_uniform = field(bits, 91, 1) != 0 && !(is_global && bits.architecture >= 80 && field(bits, 90, 1) != 0);
  const bool is_volatile = is_global && (bits.architecture >= 80 ? field(bits, 77, 4) > 4 : field(bits, 79, 2) > 1);
  if (!adds_uniform && !is_volatile) instruction.displacement = field(bits, 40, 24);
}

// In words of 4 bytes from the next instruction. Hopper put 8 more bits below the others.
uint64_t target_of(const MachineInstruction& bits) {
  const uint64_t words = field(bits, 34, 30) | field(bits, 64, 2) << 30U;
  const auto distance = static_cast<int32_t>(bits.architecture >= 90 ? words << 8U | field(bits, 16, 8) : words);
  return bits.offset + 16 + 4 * int64_t{distance};
}

}  // namespace

bool Instruction::is_call() const { return bits.operation() == kCall; }
bool Instruction::converts_doubles() const { return bits.operation() == kF2f64; }
bool Instruction::rounds_integer_up() const { return bits.operation() == kI2f && field(bits, 78, 2) == 2; }
bool Instruction::multiplies_high() const { return bits.operation() == kImadHigh; }
bool Instruction::guesses_reciprocal() const { return bits.operation() == kMufu && field(bits, 74, 4) == 6; }
bool Instruction::guesses_root() const { return bits.operation() == kMufu && field(bits, 74, 4) == 7; }
bool Instruction::checks_division() const { return bits.operation() == kFchk; }

Instruction decode(const MachineInstruction& bits) {
  constexpr uint64_t kAlways = 7;
  const Form form = form_of(bits);
  Instruction instruction{.bits = bits,
                          .operation = form.operation,
                          .is_predicated = field(bits, 12, 4) != kAlways,
                          .stall_cycles = std::max<uint8_t>(1, field(bits, 105, 4)),
                          .waits_for = static_cast<uint8_t>(field(bits, 116, 6))};
  if (const uint64_t scoreboard = field(bits, 110, 3); scoreboard < kScoreboards) instruction.scoreboard = scoreboard;
  read_operands(instruction, form.operands);
  if (instruction.is_access()) read_access(instruction);
  if (bits.operation() == kBra || bits.operation() == kCall) instruction.target = target_of(bits);
  // It waits until so many groups of copies are left. With any left, the wait is for an older one, and short.
  if (bits.operation() == kDepbar && field(bits, 38, 6) == 0) instruction.waits_for |= 1U << field(bits, 44, 3);
  // The compiler moves values through idle pipes, as 0 x 0 + c.
  const bool multiplies_zero = field(bits, 24, 8) == kZeroRegister;
  if (multiplies_zero && (bits.operation() == kImad || form.operation == Operation::fp16)) instruction.operation = Operation::move;
  return instruction;
}

}  // namespace gpuprof::analysis::code
