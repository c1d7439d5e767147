#include "runtime/sources/constructs/interposer.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <string>

#include "common/imports.h"
#include "common/message.hpp"
#include "runtime/core/session.hpp"
#include "runtime/hooks/hooks.hpp"

namespace gpuprof::runtime {
namespace {

template <size_t... kIndexes>
Word call_with(const RuntimeCall& call, std::index_sequence<kIndexes...> /*all*/) {
  return reinterpret_cast<Word (*)(Word, ...)>(call.function)(call.words[kIndexes]...);
}

// The one that the module was linked with, or else one that it has left to another to load.
std::string_view soname_for(const dl_phdr_info& module, std::string_view start) {
  const auto* const names = static_cast<const char*>(elf_dynamic_address(&module, DT_STRTAB));
  for (const Elf64_Phdr& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (segment.p_type != PT_DYNAMIC) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
    for (const auto* entry = reinterpret_cast<const Elf64_Dyn*>(module.dlpi_addr + segment.p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      const std::string_view name = entry->d_tag == DT_NEEDED ? names + entry->d_un.d_val : "";
      if (name.starts_with(start)) return name;
    }
  }
  std::pair<std::string_view, std::string_view> search(start, "");
  dl_iterate_phdr(
      [](dl_phdr_info* other, size_t /*size*/, void* data) {
        auto& [wanted, found] = *static_cast<decltype(search)*>(data);
        if (std::string_view(elf_soname(other)).starts_with(wanted)) found = elf_soname(other);
        return found.empty() ? 0 : 1;
      },
      &search);
  return search.second;
}

// A program that is not position-independent may name a stub of its own after a function that it imports.
bool is_definition(void* function) {
  Dl_info place{};
  void* symbol = nullptr;
  return function != nullptr &&
         (dladdr1(function, &place, &symbol, RTLD_DL_SYMENT) == 0 || symbol == nullptr ||
          static_cast<const Elf64_Sym*>(symbol)->st_shndx != SHN_UNDEF);
}

// As the loader would bind it at its first call.
void* look_up_in(void* library, const char* name) {
  void* const global = dlsym(RTLD_DEFAULT, name);
  return is_definition(global) || library == nullptr ? global : dlsym(library, name);
}

// All at once, before there is a team: its workers could not take the loader's lock from a thread that runs a
// library's constructor. The handles stay open, so the addresses stay valid.
[[gnu::cold, gnu::noinline]] void examine(RuntimeLibrary& library, std::span<const EntryPoint> entry_points,
                                          size_t called) {
  const int saved_errno = errno;
  void* const named = dlopen(library.soname.data(), RTLD_LAZY | RTLD_NOLOAD);
  for (size_t i = 0; i < entry_points.size(); ++i) {
    void* unknown = nullptr;
    library.functions[i].compare_exchange_strong(unknown, look_up_in(named, entry_points[i].name.data()));
  }
  Dl_info place{};
  void* const own = dladdr(library.functions[called], &place) != 0
                        ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                        : nullptr;
  const auto beside = [&](const char* name) {
    void* const function = own != nullptr ? dlsym(own, name) : nullptr;
    return reinterpret_cast<int (*)()>(function != nullptr ? function : look_up_in(named, name));
  };
  library.has_ompt = own != nullptr && dlsym(own, "__kmpc_fork_call") != nullptr;
  library.thread_number = beside("omp_get_thread_num");
  library.team_size = beside("omp_get_num_threads");
  library.max_threads = beside("omp_get_max_threads");
  // The program must not find an error of ours there.
  dlerror();
  library.is_known = true;
  errno = saved_errno;
}

}  // namespace

Word RuntimeCall::make() const {
  constexpr size_t kInRegisters = 6;
  if (count <= kInRegisters) return call_with(*this, std::make_index_sequence<kInRegisters>());
  if (count <= kLongestFixed) return call_with(*this, std::make_index_sequence<kLongestFixed>());
  return call_with(*this, std::make_index_sequence<EntryPoint::kMaxWords>());
}

size_t Interposer::take(std::span<const EntryPoint> entry_points, const Import& import,
                        std::string_view library) noexcept {
  const size_t index = std::ranges::find(entry_points, import.name, &EntryPoint::name) - entry_points.begin();
  if (index == entry_points.size() || import.module == nullptr || !import.is_programs) return SIZE_MAX;
  const std::string_view soname = soname_for(*import.module, library);
  if (soname.empty() || soname.size() >= sizeof(RuntimeLibrary::soname)) return SIZE_MAX;

  void* const bound = elf_holds(import.module, *import.slot) ? nullptr : *import.slot;
  // A weak import that nothing defines must stay null.
  if (*import.slot == nullptr || is_own_code(bound)) return SIZE_MAX;
  for (RuntimeLibrary& each : libraries_) {
    if (each.soname.front() == '\0') soname.copy(each.soname.data(), soname.size());
    void* known = nullptr;
    if (soname == each.soname.data() &&
        (bound == nullptr || each.functions[index].compare_exchange_strong(known, bound) || known == bound))
      return index * kMaxLibraries + (&each - libraries_.data());
  }
  current_session()->spool().count_loss(
      "functions of OpenMP or OpenACC in more than six copies of a runtime");
  return SIZE_MAX;
}

// It may read more words than the caller has passed, which are those of the caller's own frame.
[[gnu::noinline, gnu::no_sanitize_address]] Word Interposer::pass_on(std::span<const EntryPoint> entry_points,
                                                                     size_t index, void* return_address,
                                                                     Word first, va_list rest) {
  RuntimeLibrary& library = libraries_[index % kMaxLibraries];
  index /= kMaxLibraries;
  if (!library.is_known.load(std::memory_order_acquire)) [[unlikely]]
    examine(library, entry_points, index);
  const EntryPoint& entry_point = entry_points[index];
  RuntimeCall call(library, library.functions[index], reinterpret_cast<uintptr_t>(return_address),
                   entry_point.words);
  if (call.function == nullptr) [[unlikely]] {
    // As the loader would have ended the program without us.
    tell_user("the program called " + std::string(entry_point.name) + ", which its runtime does not have");
    std::_Exit(127);
  }
  call.words[0] = first;
  for (size_t i = 1; i < entry_point.words; ++i) call.words[i] = va_arg(rest, Word);
  if (!library.has_ompt || entry_point.offloads) return entry_point.record(call);
  const uintptr_t outer = std::exchange(passed_on_from, call.return_address);
  const Word result = call.make();
  passed_on_from = outer;
  return result;
}

}  // namespace gpuprof::runtime
