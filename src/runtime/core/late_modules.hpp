// Sources also watch libraries that are loaded later and have no constructor of ours. The C library's
// start-up code calls __gmon_start__ for each, before its constructors.
//
// That name may not lead to us, as when only a plug-in has loaded the runtime. A program looks up a symbol
// before it calls into a library, so on x86-64 they are also found at the first dlsym after a dlopen.
#pragma once

#include <link.h>

#include "runtime/core/libraries.hpp"

namespace gpuprof::runtime {

// The library that `gpuprof run` preloads has that name first, and passes its calls on after this.
void follow_preloaded_library() noexcept;

// An address inside the call that looks at new libraries. Its time is not the program's.
uintptr_t place_of_set_up() noexcept;

void* replacement_for_loader(const Import& import) noexcept;
// False unless it is certain. Any thread may be loading it.
bool is_relocated(const dl_phdr_info& module) noexcept;

}  // namespace gpuprof::runtime
