// Gives the kernels and functions of a PTX module twins that count themselves.
#pragma once

#include "probes/ptx/twins.hpp"
#include "probes/ptx/user_code.hpp"

namespace gpuprof::ptx {

// With either, kernels also get a full twin.
struct Extras {
  bool addresses = false;
  const UserCode* user = nullptr;
};

// Its text is to follow the module's. Throws std::runtime_error for text that is cut short.
Twinned counting_twins(std::string_view text, const Extras& extras);
// Takes off what that has added.
Twinned remove_counting_twins(std::string_view text, const std::string& reason);

// Limits the registers of these twins. With `is_relocatable` it leaves those that call, as the linker would
// refuse a callee that takes more.
std::string limit_registers(std::string_view text, const std::map<std::string_view, uint64_t>& limits,
                            bool is_relocatable);

}  // namespace gpuprof::ptx
