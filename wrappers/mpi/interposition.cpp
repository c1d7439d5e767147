// Unless the program was linked with the wrappers, they are loaded after its MPI. They then take the place of
// that library's own definitions, and of nothing else: another tool's wrappers still come first, and a
// function that this MPI lacks is still missing.

#include "mpi/interposition.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "common/floating_point.hpp"
#include "common/imports.h"
#include "runtime/sources/mpi/rank.hpp"

namespace gpuprof::mpi {
namespace {

struct Replacement {
  void* original;
  void* wrapper;
};
using Replacements = std::unordered_map<std::string_view, Replacement>;

bool is_ours(const void* address) {
  Dl_info place{};
  Dl_info own{};
  return dladdr(address, &place) != 0 && dladdr(&follows_messages, &own) != 0 &&
         place.dli_fbase == own.dli_fbase;
}

// The real functions are found first, as afterwards a look-up would find the wrappers.
Replacements find_replacements() {
  Replacements replacements;
  for (const auto& [function, plain, profiling] : all_wrappers()) {
    void* const original = dlsym(mpi_library(), function.name() + 1);
    void* const real = dlsym(mpi_library(), function.name());
    if (original == nullptr || real == nullptr) continue;
    function.bind(original, real);
    replacements.insert({{function.name() + 1, {original, plain}}, {function.name(), {real, profiling}}});
  }
  return replacements;
}

// A hash table says where the symbols end: with the longest chain, or by its second word.
size_t count_symbols(const dl_phdr_info& module) {
  const auto* const table = static_cast<const uint32_t*>(elf_dynamic_address(&module, DT_GNU_HASH));
  if (table == nullptr) return static_cast<const uint32_t*>(elf_dynamic_address(&module, DT_HASH))[1];
  const std::span buckets(table + 4 + size_t{2} * table[2], table[0]);
  const uint32_t first_hashed = table[1];
  uint32_t last = std::ranges::max(buckets);
  if (last < first_hashed) return first_hashed;
  while ((buckets.data()[buckets.size() + last - first_hashed] & 1U) == 0) ++last;
  return last + 1;
}

// For all that is bound from now on, by the loader or by dlsym.
int redefine(const dl_phdr_info& library, const Replacements& replacements) {
  auto* const table = static_cast<Elf64_Sym*>(elf_dynamic_address(&library, DT_SYMTAB));
  const auto* const names = static_cast<const char*>(elf_dynamic_address(&library, DT_STRTAB));
  std::vector symbols(table, table + count_symbols(library));
  for (Elf64_Sym& symbol : symbols) {
    const auto found = replacements.find(names + symbol.st_name);
    if (found != replacements.end() && symbol.st_shndx != SHN_UNDEF &&
        ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
      symbol.st_value = reinterpret_cast<uintptr_t>(found->second.wrapper) - library.dlpi_addr;
  }
  return elf_overwrite(&library, table, symbols.data(), symbols.size() * sizeof symbols.front());
}

void* replace_import(const char* name, void* const* slot, void* data) {
  if (name[0] != 'M' && name[0] != 'P') return nullptr;
  const auto& replacements = *static_cast<const Replacements*>(data);
  const auto found = replacements.find(name);
  return found != replacements.end() && found->second.original == *slot ? found->second.wrapper : nullptr;
}

int interpose_in(dl_phdr_info* module, size_t /*size*/, void* data) {
  const auto& replacements = *static_cast<const Replacements*>(data);
  if (elf_holds(module, &follows_messages)) return 0;
  if (elf_holds(module, replacements.at("PMPI_Init").original)) return redefine(*module, replacements);
  return elf_rebind_imports(module, replace_import, data);
}

[[gnu::constructor]] void interpose() {
  const FloatingPointHeld held;
  int is_initialised = 0;
  if (PMPI_Initialized(&is_initialised) != MPI_SUCCESS || is_initialised != 0) {
    // A job cannot be joined half-way.
    rank::count_loss("MPI libraries whose calls are missing, as gpuprof was loaded after MPI_Init");
  } else if (!is_ours(dlsym(dlopen(nullptr, RTLD_LAZY), "PMPI_Init"))) {
    Replacements replacements = find_replacements();
    if (const int error = dl_iterate_phdr(interpose_in, &replacements)) {
      static const std::string kLoss =
          std::string("MPI libraries whose calls are missing, as their symbols could not be changed: ") +
          std::strerror(error);
      rank::count_loss(kLoss.c_str());
    }
  }
  // The program must not find an error of ours there.
  dlerror();
}

}  // namespace
}  // namespace gpuprof::mpi
