// Compilers put an entry hook even into a naked function or an interrupt handler, whose registers and stack
// follow rules of their own. It is taken out of their x86-64 code.
#pragma once

#include "gpucc/elf_file.hpp"

namespace gpuprof::gpucc {

// In an object, or in a file that gpucc linked and that has its symbols.
void unhook_naked_functions(ElfFile& file);

}  // namespace gpuprof::gpucc
