// An exception, a longjmp and a switch of contexts take a thread past its hooks. Each is recorded as it
// happens, so that the time after it is not that of the function that it left.
#pragma once

#include <link.h>

namespace gpuprof::runtime {

void intercept_jumps(const dl_phdr_info& module) noexcept;

}  // namespace gpuprof::runtime
