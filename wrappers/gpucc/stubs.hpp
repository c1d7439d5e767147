// The stubs through which code calls the hooks. link/prelude.s puts them into objects, and link/link_object.c
// into what gpucc links.
#pragma once

#include <array>

#include "gpucc/elf_file.hpp"

namespace gpuprof::gpucc {

// On x86-64.
inline constexpr char kCallOpcode = '\xe8';
inline constexpr size_t kCallBytes = 5;

// In the order of link_object.c. The last stands before the C library's profiler.
enum class Stub { entry, exit, mark };

std::string_view name_of(Stub stub);

// What -pg calls once a function has made its frame.
inline std::string_view profiler_of(bool is_arm) { return is_arm ? "_mcount" : "mcount"; }

class Stubs {
 public:
  explicit Stubs(ElfFile& file);

  bool are_there() const;
  void write_call(Place place, Stub stub);
  // `operand` is the part of a call that is relocated, and `target` where that call leads if the file is
  // linked.
  bool is_profilers_call(Place operand, uint64_t target) const;

 private:
  // Not for an object.
  uint64_t address_of(Stub stub) const;
  void write_arm_call(Place place, Stub stub);

  ElfFile& file_;
  // An object has the symbols, and a linked file the section even if it is stripped.
  std::array<uint32_t, 2> symbols_{};
  uint64_t section_address_ = 0;
};

}  // namespace gpuprof::gpucc
