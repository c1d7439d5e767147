// Kokkos, NCCL and libomp each read a variable that may name a tool, load that, and look up its functions. A
// source joins in at those steps. So it works with a static library too, the environment stays as it is, and
// the user's own tool is still found.
#pragma once

#include <link.h>

#include <string_view>

#include "runtime/core/libraries.hpp"

namespace gpuprof::runtime {

// As the tool where the user has none. It is always loaded, and has none of a tool's functions.
inline constexpr const char* kNoTool = "libc.so.6";

// `read` gets the module that asks and the variable's value, and returns the value that the module gets.
// Call it from Source::start(), and offer each import to the second.
void watch_variable(const char* name, const char* (*read)(const dl_phdr_info& module, const char* value));
void* replacement_for_getenv(const Import& import) noexcept;

// The module's dlsym of any name that begins with `prefix` gives what `look_up` returns.
bool watch_symbols(const dl_phdr_info& module, const char* prefix,
                   void* (*look_up)(void* library, const char* name));

// Also of a function that it defines itself. False if it makes no such call through the loader.
bool redirect_calls(const dl_phdr_info& module, std::string_view name, void* function);

// Among its constants. That tells a static library's release, which has no symbols.
bool holds_text(const dl_phdr_info& module, std::string_view text);

}  // namespace gpuprof::runtime
