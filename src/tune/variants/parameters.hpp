// Where a kernel reads its arguments, and which memory it reaches through them.
#pragma once

#include "tune/variant.hpp"
#include "tune/variants/kernel_code.hpp"

namespace gpuprof::tune {

struct ParameterLoad {
  const ptx::Statement* statement;
  std::string_view target;
  Slot slot;
  // Such as "u32".
  std::string_view type;
};

// One for each element of a vector. Those at an offset that the text does not give are left out.
std::vector<ParameterLoad> parameter_loads(const ptx::Function& kernel);

// The arguments that addresses are made from. An index may be among them.
struct PointerUses {
  explicit PointerUses(const KernelCode& code);

  // Plain loads from global memory whose address is made of arguments alone.
  std::map<const ptx::Statement*, std::set<Slot>> loads;
  std::set<Slot> written;
  // The kernel may also write through a pointer from memory, or in a function that it calls.
  bool writes_anywhere = false;
  bool writes_variables = false;
};

}  // namespace gpuprof::tune
