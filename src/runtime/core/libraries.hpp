// Tells the program's own libraries from those that work for it behind an interface.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <string_view>

namespace gpuprof::runtime {

// A function that a module takes from another.
struct Import {
  std::string_view name;
  // Until a lazy import is first called, it holds a stub's address.
  void* const* slot;
  // These two are of the module that imports it.
  std::string_view library;
  bool is_programs;
  // Null if it is too late to change it.
  const dl_phdr_info* module = nullptr;
};

// Such as "libmpi" for "/usr/lib/libmpi.so.40".
std::string_view name_of_library(std::string_view path) noexcept;
// Whether it lies in the runtime's own library.
bool is_own_code(const void* address) noexcept;

// What gpuprof, CUDA, PAPI, MPI and the sanitizers do for themselves is not the program's.
bool is_tool_or_system(std::string_view path) noexcept;
// Nor is what this thread does inside MPI_Init, which probes the machine through libraries of any name.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool is_in_mpi_init = false;

// Sets `function` to the one that the program would call by this name, and tells whether there is one.
template <class Function>
bool find_global(Function*& function, const char* name) noexcept {
  function = reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
  return function != nullptr;
}

}  // namespace gpuprof::runtime
