// Nothing records the return of a library's function that was reached by a tail call, so its time would not
// be its caller's. Where the callee is known to take all its arguments in registers and to end the chain of
// tail calls, an ordinary call means the same, and the stub gpuprof_last_call makes one.
#pragma once

#include "gpucc/elf_file.hpp"

namespace gpuprof::gpucc {

// In x86-64 code with hooks: an object, or a file that gpucc linked.
void wait_for_library_calls(ElfFile& file);

}  // namespace gpuprof::gpucc
