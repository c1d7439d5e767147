// Clang's own hooks follow a function's last call, which is then no tail call. So on x86-64 it is asked for
// XRay's sleds instead: idle bytes at a function's entry, returns and tail calls, listed in a section.
// Here they become the calls that GCC would have made.
#pragma once

#include <functional>

#include "gpucc/elf_file.hpp"

namespace gpuprof::gpucc {

// In an object, or in a file that gpucc linked. Sleds that are calls already stay so.
void turn_sleds_into_hooks(ElfFile& file, const std::function<bool(const ElfSymbol&)>& is_wanted);

}  // namespace gpuprof::gpucc
