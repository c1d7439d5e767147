#include "probes/ptx/instruction.hpp"

#include <algorithm>
#include <array>
#include <cstdio>

#include "common/text.hpp"
#include "probes/abi/counts.hpp"

namespace gpuprof::ptx {
namespace {

constexpr int64_t kWarpThreads = 32;

bool is_one_of(std::string_view word, std::string_view list) {
  return std::ranges::count(split(list, ' '), word) > 0;
}

// The parts of a name such as ld.global.v2.f32.
struct Opcode {
  explicit Opcode(std::string_view name) : parts(split(name, '.')) {
    for (const std::string_view part : std::span(parts).subspan(1)) {
      const std::string_view stem = part.substr(0, part.find(':'));
      if (bits_of_type(part) > 0) types.push_back(part);
      if (is_one_of(part, "v2 v4 v8 x2 x4")) elements = part[1] - '0';
      if (stem == "const") spaces.push_back(Space::constant);
      for (const Space space : {Space::global, Space::shared, Space::local}) {
        if (stem == name_of(space)) spaces.push_back(space);
      }
      if (part.starts_with('m')) std::sscanf(std::string(part).c_str(), "m%un%uk%u", &m, &n, &k);
    }
  }

  bool has(std::string_view part) const { return std::ranges::count(parts, part) > 0; }
  Space space() const { return spaces.empty() ? Space::generic : spaces.front(); }

  std::vector<std::string_view> parts;
  std::vector<std::string_view> types;
  std::vector<Space> spaces;
  uint32_t elements = 1;
  // The shape of a matrix product.
  unsigned m = 0, n = 0, k = 0;
};

void describe_floating(Instruction& instruction, std::string_view operation) {
  instruction.kind = InstructionClass::floating;
  const std::string precision = contains(instruction.type, "64")   ? "fp64"
                                : contains(instruction.type, "32") ? "fp32"
                                                                   : "fp16";
  const int64_t lanes = instruction.type.ends_with("x2") ? 2 : 1;
  if (is_one_of(operation, "add sub mul")) {
    instruction.work = {{"flops_" + precision, lanes}};
  } else if (is_one_of(operation, "fma mad")) {
    instruction.work = {{"flops_" + precision, 2 * lanes}, {"fma_" + precision, lanes}};
  } else if (is_one_of(operation, "div rcp sqrt rsqrt sin cos lg2 ex2 tanh")) {
    instruction.work = {{"special_ops", lanes}};
  }
}

void describe_product(Instruction& instruction, const Opcode& opcode) {
  instruction.kind = InstructionClass::tensor;
  if (opcode.k == 0 || opcode.types.size() < 2) {
    instruction.work = {{events::kUnknownTensorOps, 1}};
    return;
  }
  // wmma names no type for inputs of half precision.
  const std::string_view input = opcode.types.size() > 2 ? opcode.types[1] : "f16";
  const std::string precision(input == "f16"                  ? "fp16"
                              : input == "f64"                ? "fp64"
                              : is_one_of(input, "bf16 tf32") ? input
                              : is_one_of(input, "s8 u8")     ? "int8"
                              : is_one_of(input, "e4m3 e5m2") ? "fp8"
                                                              : "other");
  // Four warps share a product of wgmma's, and a warp makes four of the smallest of half precision.
  const int64_t threads = opcode.has("wgmma")                      ? 4 * kWarpThreads
                          : opcode.has("m8n8k4") && input == "f16" ? kWarpThreads / 4
                                                                   : kWarpThreads;
  instruction.work = {{"tensor_ops_" + precision, int64_t{2} * opcode.m * opcode.n * opcode.k / threads}};
}

// For those whose bytes a warp shares out.
uint32_t fragment_bytes(const Opcode& opcode, uint32_t bits) {
  const uint32_t elements = !opcode.has("wmma") ? opcode.m * opcode.n * opcode.elements
                            : opcode.has("a")   ? opcode.m * opcode.k
                            : opcode.has("b")   ? opcode.k * opcode.n
                                                : opcode.m * opcode.n;
  return elements * bits / 8 / kWarpThreads;
}

void describe_memory(Instruction& instruction, const Opcode& opcode, const std::vector<Tokens>& operands) {
  instruction.kind = InstructionClass::memory;
  const std::string_view operation = opcode.parts.front();
  const auto address = std::ranges::find(operands, "[", &Tokens::front);
  const uint32_t bits = bits_of_type(instruction.type);
  if (address != operands.end() && bits > 0 && is_one_of(operation, "ld ldu st atom red")) {
    instruction.accesses = {{opcode.space(),
                             operation != "st",
                             !operation.starts_with("ld"),
                             opcode.elements * bits / 8,
                             {},
                             *address}};
    instruction.is_plain_access = true;
    if (is_one_of(operation, "atom red")) instruction.work = {{"atomics", 1}};
    return;
  }
  instruction.work = {{events::kUnknownAddresses, 1}};
  if (address != operands.end() && is_one_of(operation, "wmma ldmatrix stmatrix")) {
    const bool reads = operation == "ldmatrix" || opcode.has("load");
    instruction.accesses = {{opcode.space(), reads, !reads, fragment_bytes(opcode, bits), {}, *address}};
  } else if (operation == "cp" && !opcode.has("tensor") && opcode.spaces.size() == 2 && operands.size() > 2) {
    const auto bytes = parse_unsigned(text_of(operands[2]));
    const std::string_view given = bytes ? "" : text_of(operands[2]);
    const auto each = static_cast<uint32_t>(bytes.value_or(1));
    instruction.accesses = {{opcode.spaces[0], false, true, each, given, operands[0]},
                            {opcode.spaces[1], true, false, each, given, operands[1]}};
  } else {
    instruction.work.emplace_back(events::kUnknownBytes, 1);
  }
}

bool moves_data(const Opcode& opcode) {
  const std::string_view operation = opcode.parts.front();
  if (operation == "cp") return opcode.spaces.size() == 2;
  if (operation == "tcgen05") return opcode.has("cp");
  return is_one_of(operation, "ld ldu st atom red wmma ldmatrix stmatrix tex tld4 suld sust sured multimem");
}

}  // namespace

std::string_view name_of(InstructionClass kind) {
  constexpr std::array kNames = {"",       "floating", "integer", "tensor", "memory",
                                 "branch", "call",     "barrier", "other"};
  return kNames.at(static_cast<size_t>(kind));
}

std::string_view name_of(Space space) {
  constexpr std::array kNames = {"generic", "global", "shared", "local", "constant"};
  return kNames.at(static_cast<size_t>(space));
}

uint32_t bits_of_type(std::string_view type) {
  const uint32_t lanes = type.ends_with("x2") ? 2 : 1;
  if (lanes == 2) type.remove_suffix(2);
  if (is_one_of(type, "e4m3 e5m2 e3m2 e2m3 e2m1")) return 8 * lanes;
  const size_t digits = type.find_first_of("0123456789");
  if (digits == std::string_view::npos || !is_one_of(type.substr(0, digits), "b s u f bf tf")) return 0;
  return lanes * parse_unsigned(type.substr(digits)).value_or(0);
}

Instruction::Instruction(const Statement& statement) {
  const Opcode opcode(statement.tokens.front());
  const std::string_view operation = statement.operation();
  if (!opcode.types.empty()) type = opcode.types.back();
  if (is_one_of(operation, "bra brx ret exit")) {
    kind = operation == "brx" || !statement.guard.empty() ? InstructionClass::branch : InstructionClass::none;
  } else if (is_one_of(operation, "ld st") && contains(statement.tokens.front(), ".param")) {
    kind = InstructionClass::none;
  } else if (operation == "call") {
    kind = InstructionClass::call;
  } else if (is_one_of(operation, "bar barrier") && !opcode.has("warp")) {
    kind = InstructionClass::barrier;
  } else if (opcode.has("mma") || opcode.has("mma_async")) {
    describe_product(*this, opcode);
  } else if (moves_data(opcode)) {
    describe_memory(*this, opcode, statement.operands());
  } else if (starts_with_any(type, {"f", "bf"})) {
    if (is_one_of(operation,
                  "add sub mul fma mad div rcp sqrt rsqrt sin cos lg2 ex2 tanh abs neg min max copysign"))
      describe_floating(*this, operation);
  } else if (!type.empty() &&
             is_one_of(
                 operation,
                 "add addc sub subc mul mad madc mul24 mad24 sad div rem abs neg min max popc clz bfind fns "
                 "brev bfe bfi bmsk szext dp4a dp2a and or xor not cnot lop3 shf shl shr")) {
    kind = InstructionClass::integer;
    work = {{"integer_ops", 1}};
  }
}

}  // namespace gpuprof::ptx
