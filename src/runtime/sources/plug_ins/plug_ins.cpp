#include "runtime/sources/plug_ins/plug_ins.hpp"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <span>

#include "common/imports.h"
#include "runtime/core/guest.hpp"
#include "runtime/core/late_modules.hpp"
#include "runtime/hooks/hooks.hpp"

namespace gpuprof::runtime {
namespace {

// It only grows, and is read with no lock.
template <class Handler>
class Watchers {
 public:
  void add(const char* name, Handler handler) {
    const std::lock_guard lock(mutex_);
    if (find(name, true) != nullptr) return;
    all_.at(size_) = {name, handler};
    ++size_;
  }
  Handler find(const char* name, bool is_whole) const {
    for (const auto& [start, handler] : std::span(all_).first(size_)) {
      if (start[0] == name[0] && std::strncmp(start, name, std::strlen(start) + (is_whole ? 1 : 0)) == 0)
        return handler;
    }
    return nullptr;
  }

 private:
  std::mutex mutex_;
  std::array<std::pair<const char*, Handler>, 4> all_{};
  std::atomic<size_t> size_ = 0;
};

constinit Watchers<const char* (*)(const dl_phdr_info&, const char*)> variable_watchers;
constinit Watchers<void* (*)(void*, const char*)> symbol_watchers;
constinit std::atomic<void* (*)(void*, const char*)> next_dlsym = nullptr;

// Its table of segments is null if there is none.
dl_phdr_info module_holding(const void* address) {
  std::pair<const void*, dl_phdr_info> search(address, {});
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t /*size*/, void* data) {
        auto& [wanted, found] = *static_cast<decltype(search)*>(data);
        return elf_holds(module, wanted) ? (found = *module, 1) : 0;
      },
      &search);
  return search.second;
}

const char* watched_getenv(const char* name) {
  const char* value = std::getenv(name);
  const auto read = variable_watchers.find(name, true);
  if (read == nullptr || !is_recording()) return value;
  const dl_phdr_info module = module_holding(__builtin_return_address(0));
  if (module.dlpi_phdr != nullptr) as_guest(name, [&] { value = read(module, value); });
  return value;
}

// dlsym acts for the module that its return address lies in, so this must end with a jump.
#if defined(__clang__)
#define GPUPROF_JUMP [[clang::musttail]]
#else
#define GPUPROF_JUMP
[[gnu::optimize("O2"), gnu::no_sanitize("address", "thread", "undefined")]]
#endif
void* watched_dlsym(void* library, const char* name) {
  const auto look_up = symbol_watchers.find(name, false);
  GPUPROF_JUMP return (look_up != nullptr ? look_up : next_dlsym.load())(library, name);
}
#undef GPUPROF_JUMP

}  // namespace

void watch_variable(const char* name, const char* (*read)(const dl_phdr_info& module, const char* value)) {
  variable_watchers.add(name, read);
}

void* replacement_for_getenv(const Import& import) noexcept {
  return import.name == "getenv" && import.is_programs && import.module != nullptr
             ? reinterpret_cast<void*>(watched_getenv)
             : nullptr;
}

bool watch_symbols(const dl_phdr_info& module, const char* prefix,
                   void* (*look_up)(void* library, const char* name)) {
  void* const own = replacement_for_loader({"dlsym", nullptr, "", true});
  next_dlsym = own != nullptr ? reinterpret_cast<void* (*)(void*, const char*)>(own) : dlsym;
  symbol_watchers.add(prefix, look_up);
  return redirect_calls(module, "dlsym", reinterpret_cast<void*>(watched_dlsym));
}

bool redirect_calls(const dl_phdr_info& module, std::string_view name, void* function) {
  const auto* const symbols = static_cast<const Elf64_Sym*>(elf_dynamic_address(&module, DT_SYMTAB));
  const auto* const names = static_cast<const char*>(elf_dynamic_address(&module, DT_STRTAB));
  bool is_redirected = false;
  for (const auto& [table, size] : {std::pair(DT_RELA, DT_RELASZ), std::pair(DT_JMPREL, DT_PLTRELSZ)}) {
    for (const Elf64_Rela& relocation :
         std::span(static_cast<const Elf64_Rela*>(elf_dynamic_address(&module, table)),
                   elf_dynamic_value(&module, size) / sizeof(Elf64_Rela))) {
      if (!elf_fills_import_slot(&relocation) ||
          name != names + symbols[ELF64_R_SYM(relocation.r_info)].st_name)
        continue;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
      void* const slot = reinterpret_cast<void*>(module.dlpi_addr + relocation.r_offset);
      is_redirected |= elf_overwrite(&module, slot, &function, sizeof function) == 0;
    }
  }
  return is_redirected;
}

// Only an old linker puts constants among the code.
[[gnu::no_sanitize_address]] bool holds_text(const dl_phdr_info& module, std::string_view text) {
  for (const Elf64_Word flags : {PF_R, PF_R | PF_X}) {
    for (const Elf64_Phdr& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
      const auto* const first = reinterpret_cast<const char*>(module.dlpi_addr + segment.p_vaddr);
      if (segment.p_type == PT_LOAD && segment.p_flags == flags &&
          memmem(first, segment.p_filesz, text.data(), text.size()) != nullptr)
        return true;
    }
  }
  return false;
}

}  // namespace gpuprof::runtime
