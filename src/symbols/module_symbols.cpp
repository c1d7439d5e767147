#include "symbols/module_symbols.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <string_view>
#include <tuple>

namespace gpuprof::symbols {
namespace {

constexpr Dwfl_Callbacks kCallbacks = {.find_elf = dwfl_build_id_find_elf,
                                       .find_debuginfo = dwfl_standard_find_debuginfo,
                                       .section_address = dwfl_offline_section_address,
                                       .debuginfo_path = nullptr};

// With DEBUGINFOD_URLS set, as Ubuntu has it, libdw would ask a server about every library.
Dwfl* begin_offline_session() {
  [[maybe_unused]] static const int kUnset = unsetenv("DEBUGINFOD_URLS");
  return dwfl_begin(&kCallbacks);
}

std::string_view build_id_of(Dwfl_Module* module) {
  const unsigned char* bits = nullptr;
  GElf_Addr address = 0;
  const int length = dwfl_module_build_id(module, &bits, &address);
  return length > 0 ? std::string_view(reinterpret_cast<const char*>(bits), length) : "";
}

}  // namespace

ModuleSymbols::ModuleSymbols(const spool::Module& module)
    : ModuleSymbols(module.path, module.copy, module.load_bias, module.build_id) {}

ModuleSymbols::ModuleSymbols(const std::string& path, const std::string& copy, uint64_t load_bias,
                             const std::optional<std::string>& build_id)
    : session_(begin_offline_session(), dwfl_end) {
  std::error_code error;
  // Separate debug information is looked for beside `path` all the same.
  const int held = open(copy.c_str(), O_RDONLY | O_CLOEXEC);
  if (held < 0 && !std::filesystem::is_regular_file(path, error)) {
    problem_ = "it is no longer there";
    return;
  }
  if (session_ != nullptr) {
    module_ = dwfl_report_elf(session_.get(), path.c_str(), path.c_str(), held, load_bias, true);
  }
  if (module_ == nullptr && held >= 0) close(held);
  if (module_ == nullptr || dwfl_report_end(session_.get(), nullptr, nullptr) != 0) {
    problem_ = dwfl_errmsg(-1);
  } else if (build_id && build_id_of(module_) != *build_id) {
    problem_ = "it has been rebuilt since the run";
  } else {
    read_symbols();
  }
}

void ModuleSymbols::read_symbols() {
  const int count = dwfl_module_getsymtab(module_);
  for (int index = 1; index < count; ++index) {
    GElf_Sym symbol;
    GElf_Addr address = 0;
    const char* name = dwfl_module_getsym_info(module_, index, &symbol, &address, nullptr, nullptr, nullptr);
    if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size > 0) {
      symbols_.push_back({address, address + symbol.st_size, name});
    }
  }
  // Of a function's aliases, the shortest comes last and is the one found.
  std::ranges::sort(symbols_, [](const Symbol& left, const Symbol& right) {
    if (left.begin != right.begin) return left.begin < right.begin;
    const std::string_view left_name(left.name, std::strcspn(left.name, "@"));
    const std::string_view right_name(right.name, std::strcspn(right.name, "@"));
    return std::tuple(left_name.size(), left_name) > std::tuple(right_name.size(), right_name);
  });
}

const Symbol* ModuleSymbols::symbol_at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::begin);
  return after != symbols_.begin() && address < std::prev(after)->end ? &*std::prev(after) : nullptr;
}

DebugInfo& ModuleSymbols::debug_info() {
  if (!debug_info_) debug_info_.emplace(module_);
  return *debug_info_;
}

void ModuleSymbols::read_jumps() {
  if (!jumps_) jumps_.emplace(dwfl_module_getelf(module_, &bias_));
}

bool ModuleSymbols::jumps_to_import(uint64_t address) {
  read_jumps();
  return jumps_->import_of(address - bias_).has_value();
}

bool ModuleSymbols::follows_pause(uint64_t address) {
  read_jumps();
  return jumps_->follows_pause(address - bias_);
}

std::optional<Jumps::Target> ModuleSymbols::target_of(uint64_t jump) {
  read_jumps();
  std::optional<Jumps::Target> target = jumps_->target_of(jump - bias_);
  if (target && target->address != 0) target->address += bias_;
  return target;
}

}  // namespace gpuprof::symbols
