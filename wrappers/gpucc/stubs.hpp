// The stubs through which code calls the hooks. link/prelude.s puts them into objects, and link/link_object.c
// into what gpucc links.
#pragma once

#include <array>

#include "gpucc/elf_file.hpp"

namespace gpuprof::gpucc {

// On x86-64.
inline constexpr char kCallOpcode = '\xe8';
inline constexpr size_t kCallBytes = 5;

// In the order of link_object.c. The last is Arm's, and does nothing.
enum class Stub { entry, exit, mark };

std::string_view name_of(Stub stub);

class Stubs {
 public:
  explicit Stubs(ElfFile& file);

  bool are_there() const;
  void write_call(Place place, Stub stub);
  // Not for an object.
  uint64_t address_of(Stub stub) const;

 private:
  void write_arm_call(Place place, Stub stub);

  ElfFile& file_;
  // An object has the symbols, and a linked file the section even if it is stripped.
  std::array<uint32_t, 2> symbols_{};
  uint64_t section_address_ = 0;
};

}  // namespace gpuprof::gpucc
