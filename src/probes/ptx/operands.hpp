// Code that copies an instruction's operands into registers of a probe's.
#pragma once

#include "probes/ptx/instruction.hpp"

namespace gpuprof::ptx {

class Operands {
 public:
  explicit Operands(const Function& function);

  // `target` has 64 bits. An address is one of the access's own space.
  std::string copy_address(const Statement& statement, Tokens address, std::string_view target) const;
  // Of a vector it takes the first element, and it gives 0 for what is neither a register nor a number.
  std::string copy_bits(const Statement& statement, Tokens operand, std::string_view type,
                        std::string_view target) const;

 private:
  // 0 for a predicate, and for what is no scalar register.
  uint32_t bits_of_register(size_t scope, std::string_view name) const;

  const Function& function_;
  // By scope and name. The name of a range ends in "<".
  std::map<std::pair<size_t, std::string>, uint32_t> registers_;
};

// Sets the predicate `target` to a statement's guard, which may be "".
std::string copy_guard(std::string_view guard, std::string_view target);
// Clears it unless the generic address in the register `address` is of this space.
std::string require_space(Space space, std::string_view address, std::string_view target);

}  // namespace gpuprof::ptx
