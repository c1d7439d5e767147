#pragma once

#include "gpucc/hooks.hpp"
#include "gpucc/installation.hpp"

namespace gpuprof::gpucc {

bool takes_prelude(const Compiler& compiler, const Request& request, const Installation& installation);

// For an object of Clang's that takes none as it is compiled. That object and `-o` are to follow.
Words command_that_adds_prelude(const Compiler& compiler, const Request& request,
                                const Installation& installation);

// The host compiler's flags that put link/prelude.s into the objects of this request, where that can be done.
Words prelude_flags(const Compiler& compiler, const Request& request, Hooks hooks,
                    const Installation& installation);

}  // namespace gpuprof::gpucc
