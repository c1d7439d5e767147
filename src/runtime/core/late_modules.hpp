// Sources also watch libraries that are loaded later and have no constructor of ours. A program looks up a
// symbol before it calls into one, so they are found at the first dlsym after a dlopen. Only on x86-64.
#pragma once

#include <link.h>

namespace gpuprof::runtime {

// What gpuprof, CUDA, PAPI, MPI and the sanitizers do for themselves is not the program's.
bool is_tool_or_system(const dl_phdr_info& module) noexcept;

void intercept_loader(const dl_phdr_info& module) noexcept;
// False unless it is certain. Any thread may be loading it.
bool is_relocated(const dl_phdr_info& module) noexcept;

}  // namespace gpuprof::runtime
