#include "cuda/redirection.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <system_error>
#include <vector>

#include "common/imports.h"
#include "cuda/error.hpp"

namespace gpuprof::cuda {
namespace {

struct SymbolPatch {
  Elf64_Addr* place;
  Elf64_Addr value;
};

// The loader adds a symbol's value to its module's address, so the value can lead to any other.
SymbolPatch symbol_patch(const Redirection& redirection) {
  Dl_info info{};
  void* entry = nullptr;
  if (dladdr1(redirection.function, &info, &entry, RTLD_DL_SYMENT) == 0 || entry == nullptr ||
      info.dli_saddr != redirection.function)
    throw Error(Fault::other, "a function has no symbol");
  auto& symbol = *static_cast<Elf64_Sym*>(entry);
  return {&symbol.st_value, symbol.st_value + reinterpret_cast<uintptr_t>(redirection.replacement) -
                                reinterpret_cast<uintptr_t>(redirection.function)};
}

int patch_symbols(dl_phdr_info* module, size_t /*size*/, void* data) {
  for (const auto& [place, value] : *static_cast<const std::vector<SymbolPatch>*>(data)) {
    if (const int error = elf_holds(module, place) ? elf_overwrite(module, place, &value, sizeof value) : 0)
      return error;
  }
  return 0;
}

// Other threads may be using the slot.
[[gnu::no_sanitize("address", "thread")]] void* replacement_of(const char* /*name*/, void* const* slot,
                                                               void* data) {
  const auto& redirections = *static_cast<const std::span<const Redirection>*>(data);
  void* const current = *slot;
  const auto bound = std::ranges::find(redirections, current, &Redirection::function);
  return bound != redirections.end() ? bound->replacement : nullptr;
}

int patch_imports(dl_phdr_info* module, size_t /*size*/, void* data) {
  return elf_rebind_imports(module, replacement_of, data);
}

}  // namespace

void redirect(std::span<const Redirection> redirections) {
  std::vector<SymbolPatch> symbols(redirections.size());
  std::ranges::transform(redirections, symbols.begin(), symbol_patch);
  int error = dl_iterate_phdr(patch_symbols, &symbols);
  if (error == 0) error = dl_iterate_phdr(patch_imports, &redirections);
  if (error != 0) throw Error(Fault::other, "mprotect failed: " + std::generic_category().message(error));
}

}  // namespace gpuprof::cuda
