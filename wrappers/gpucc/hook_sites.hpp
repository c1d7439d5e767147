// The calls of function hooks in compiled code, found by their relocations.
#pragma once

#include "gpucc/elf_file.hpp"

namespace gpuprof::gpucc {

struct HookSite {
  Place instruction;
  // As long as the call; empty if this form of call is not known.
  std::string_view no_operation;
};

struct HookedFunction {
  ElfSymbol symbol;
  std::vector<HookSite> sites{};
};

// By their places. Of aliases it has the shortest, as a trace does.
std::map<Place, ElfSymbol> functions_of(const ElfFile& file);

// Of an object, or of a program linked with --emit-relocs.
std::vector<HookedFunction> hooked_functions(ElfFile& file);

// Makes the calls do nothing: all of them, or none and false.
bool remove_hooks(const HookedFunction& function, ElfFile& file);

// One x86-64 instruction of this length, up to 11 bytes, that does nothing.
std::string_view x86_no_operation(size_t length);

}  // namespace gpuprof::gpucc
