// The code that adds the counters in threads' registers to a twin's words, as the threads leave it.
#pragma once

#include <cstdint>
#include <string>

namespace gpuprof::ptx {

// The words are first those of %gpuprof_wide0 and on, and then those of the fields of %gpuprof_fields0 and
// on.
struct RegisterCounters {
  static constexpr uint32_t kMost = 32;
  static constexpr uint32_t kFieldBits = 6;
  static constexpr uint32_t kFieldsPerRegister = 5;

  uint32_t wide = 0;
  uint32_t fields = 0;

  static uint32_t one_in_field(uint32_t field) { return 1U << (field % kFieldsPerRegister * kFieldBits); }
  uint32_t field_registers() const { return (fields + kFieldsPerRegister - 1) / kFieldsPerRegister; }
};

// Its labels begin with `label` and an underscore.
std::string flush_registers(RegisterCounters counters, unsigned target, const std::string& label);

}  // namespace gpuprof::ptx
