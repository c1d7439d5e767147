#include "gpucc/hook_sites.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "gpucc/words.hpp"

namespace gpuprof::gpucc {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kHooks =
    "gpuprof_enter gpuprof_return __return__ __wrap___return__ __cyg_profile_func_enter "
    "__cyg_profile_func_exit __wrap___cyg_profile_func_*";

constexpr std::array kX86NoOperations = {""sv,
                                         "\x90"sv,
                                         "\x66\x90"sv,
                                         "\x0f\x1f\0"sv,
                                         "\x0f\x1f\x40\0"sv,
                                         "\x0f\x1f\x44\0\0"sv,
                                         "\x66\x0f\x1f\x44\0\0"sv,
                                         "\x0f\x1f\x80\0\0\0\0"sv,
                                         "\x0f\x1f\x84\0\0\0\0\0"sv,
                                         "\x66\x0f\x1f\x84\0\0\0\0\0"sv,
                                         "\x66\x2e\x0f\x1f\x84\0\0\0\0\0"sv,
                                         "\x66\x66\x2e\x0f\x1f\x84\0\0\0\0\0"sv};

struct CallForm {
  Elf64_Half machine;
  Elf64_Word relocation_type;
  // The bytes before those that are relocated.
  std::string_view opcode;
  std::string_view no_operation;
};

constexpr CallForm kCallForms[] = {
    {EM_X86_64, R_X86_64_PLT32, "\xe8", kX86NoOperations[5]},
    {EM_X86_64, R_X86_64_PC32, "\xe8", kX86NoOperations[5]},
    {EM_X86_64, R_X86_64_GOTPCREL, "\xff\x15", kX86NoOperations[6]},
    {EM_X86_64, R_X86_64_GOTPCRELX, "\xff\x15", kX86NoOperations[6]},
    // As a linker rewrites the one above.
    {EM_X86_64, R_X86_64_GOTPCRELX, "\x67\xe8", kX86NoOperations[6]},
    {EM_AARCH64, R_AARCH64_CALL26, "", "\x1f\x20\x03\xd5"},
};

HookSite site_at(const ElfFile& file, Place operand, Elf64_Word type) {
  for (const CallForm& form : kCallForms) {
    const Place start = operand + -form.opcode.size();
    if (form.machine == file.machine() && form.relocation_type == type &&
        file.bytes_from(start).starts_with(form.opcode))
      return {start, form.no_operation};
  }
  return {operand, ""};
}

}  // namespace

std::map<Place, ElfSymbol> functions_of(const ElfFile& file) {
  std::map<Place, ElfSymbol> functions;
  for (const ElfSymbol& symbol : file.symbols()) {
    if (symbol.code_size == 0) continue;
    ElfSymbol& known = functions.try_emplace(symbol.place, symbol).first->second;
    if (symbol.name.size() < known.name.size()) known = symbol;
  }
  return functions;
}

std::vector<HookedFunction> hooked_functions(ElfFile& file) {
  if (file.symbols().empty()) throw std::runtime_error("it has no symbols");
  std::vector<bool> is_hook;
  for (const ElfSymbol& symbol : file.symbols()) is_hook.push_back(listed(kHooks, symbol.name));
  std::vector<HookedFunction> hooked;
  for (const auto& [place, symbol] : functions_of(file)) {
    // The stubs in link_object.c name the hooks too.
    if (listed(kHooks, symbol.name)) continue;
    HookedFunction function{symbol};
    const auto& relocations = file.relocations(place.section);
    for (auto inside = relocations.lower_bound(place.address);
         inside != relocations.end() && inside->first < place.address + symbol.code_size; ++inside) {
      if (is_hook[inside->second.symbol])
        function.sites.push_back(site_at(file, {place.section, inside->first}, inside->second.type));
    }
    if (!function.sites.empty()) hooked.push_back(std::move(function));
  }
  return hooked;
}

bool remove_hooks(const HookedFunction& function, ElfFile& file) {
  if (std::ranges::any_of(function.sites, [](const HookSite& site) { return site.no_operation.empty(); }))
    return false;
  for (const HookSite& site : function.sites) file.overwrite(site.instruction, site.no_operation);
  return true;
}

std::string_view x86_no_operation(size_t length) { return kX86NoOperations.at(length); }

}  // namespace gpuprof::gpucc
