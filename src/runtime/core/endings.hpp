// The ways for a program to end that run no exit handler: _exit, quick_exit, exec and daemon. Its records are
// safe without this, but only this tells such an end from a crash.
#pragma once

#include <link.h>

namespace gpuprof::runtime {

// Has the module's calls of those functions tell the session first. For a constructor; see imports.h.
void intercept_endings(const dl_phdr_info& module) noexcept;

}  // namespace gpuprof::runtime
