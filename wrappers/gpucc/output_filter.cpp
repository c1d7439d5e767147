#include "gpucc/output_filter.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <unordered_map>

#include "common/file.hpp"
#include "common/text.hpp"
#include "gpucc/hook_sites.hpp"
#include "gpucc/mapped_file.hpp"
#include "gpucc/naked_functions.hpp"
#include "gpucc/process.hpp"
#include "gpucc/sleds.hpp"
#include "symbols/module_symbols.hpp"
#include "symbols/names.hpp"

namespace gpuprof::gpucc {
namespace {

namespace fs = std::filesystem;

class SourceFiles {
 public:
  SourceFiles(const Output& output, bool is_object)
      : module_(is_object ? placed_object(output.path) : symbols::ModuleSymbols(output.path.string())),
        fallback_(output.source.empty() ? "" : fs::absolute(output.source).lexically_normal()) {
    if (!module_.problem().empty()) throw std::runtime_error(module_.problem());
    if (!is_object) return;
    for (const symbols::Symbol& symbol : module_.symbols()) by_name_.emplace(symbol.name, &symbol);
  }

  std::string file_of(const ElfSymbol& function) {
    const auto named = by_name_.find(function.name);
    const symbols::Symbol* symbol =
        named != by_name_.end() ? named->second : module_.symbol_at(function.place.address);
    if (symbol == nullptr) return fallback_;
    const std::string file = module_.debug_info().extent_of_function(symbol->begin, symbol->end).first.file;
    return file.empty() ? fallback_ : file;
  }

 private:
  // Code at address 0 would count as discarded.
  static symbols::ModuleSymbols placed_object(const std::string& path) {
    return symbols::ModuleSymbols(spool::Module{.path = path, .build_id = "", .load_bias = 0x10000});
  }

  symbols::ModuleSymbols module_;
  std::string fallback_;
  // An object's functions have no addresses of their own.
  std::unordered_map<std::string_view, const symbols::Symbol*> by_name_;
};

// No file is changed in place: a compiler cache may hold a hard link to it.
fs::path successor_of(const fs::path& path) { return path.string() + ".gpucc-" + std::to_string(getpid()); }

void replace_file(const fs::path& path, const std::string& bytes) {
  const fs::path fresh = successor_of(path);
  try {
    File(fresh, O_WRONLY | O_CREAT | O_TRUNC).append(std::as_bytes(std::span(bytes)));
    fs::permissions(fresh, fs::status(path).permissions());
    fs::rename(fresh, path);
  } catch (const std::system_error&) {
    std::error_code ignored;
    fs::remove(fresh, ignored);
    throw;
  }
}

}  // namespace

bool is_library_function(std::string_view symbol) {
  // Further Zs stand for what is local to a function, such as a lambda.
  if (!symbol.starts_with("_Z")) return false;
  symbol.remove_prefix(std::min(symbol.size(), symbol.find_first_not_of('Z', 1)));
  if (!symbol.starts_with('N')) return symbol.starts_with("St");
  // The letters before the name are a member function's qualifiers. A program may have a namespace cuda too.
  symbol.remove_prefix(std::min(symbol.size(), symbol.find_first_not_of("KVRO", 1)));
  return starts_with_any(symbol, {"St", "Sa", "Sb", "Ss", "9__gnu_cxx", "6thrust", "3cub", "4cuda3std"});
}

bool has_coroutines(const Output& output) {
  if (!fs::is_regular_file(output.path)) return false;
  const MappedFile mapped(output.path);
  return is_elf(mapped.bytes()) &&
         std::ranges::any_of(ElfFile(mapped.bytes()).symbols(), [](const ElfSymbol& symbol) {
           return symbol.code_size != 0 && contains(symbol.name, ".actor");
         });
}

Words idle_entries_in(const fs::path& program, const SelectFile& select_file) {
  if (!fs::is_regular_file(program)) return {};
  const MappedFile mapped(program);
  if (!is_elf(mapped.bytes())) return {};
  Words names;
  for (const ElfFile file(mapped.bytes()); const ElfSymbol& symbol : file.symbols())
    names.push_back(symbols::name_of_function(symbol.name).readable);
  return select_file.idle_entries(names);
}

void link_into(const Output& output, Words command) {
  if (!fs::is_regular_file(output.path) || !is_elf(MappedFile(output.path).bytes())) return;
  const fs::path path = fs::canonical(output.path);
  append(command, {path, "-o", successor_of(path)});
  int status = 0;
  const std::string complaint = output_of(command, &status);
  if (status != 0) throw std::runtime_error(std::string(trimmed(complaint)));
  fs::rename(successor_of(path), path);
}

void finish_output(const Output& output, const std::optional<SelectFile>& select_file) {
  // Such as /dev/null, or what a dry run did not make.
  if (!fs::is_regular_file(output.path)) return;
  const MappedFile mapped(output.path);
  if (!is_elf(mapped.bytes())) {
    if (output.is_filtered) throw std::runtime_error("it is neither an object nor a program");
    return;
  }
  ElfFile file(mapped.bytes());
  std::optional<SourceFiles> files;
  if (output.is_filtered && select_file &&
      (!select_file->lists().excluded_files.empty() || !select_file->lists().included_files.empty()))
    files.emplace(output, file.is_object());
  const auto is_excluded = [&](const ElfSymbol& function) {
    return select_file &&
           (!select_file->selects_function(symbols::name_of_function(function.name).readable) ||
            (files && !select_file->selects_file(files->file_of(function))));
  };
  const auto is_wanted = [&](const ElfSymbol& function) {
    return !output.is_filtered || ((output.keeps_library_hooks || !is_library_function(function.name)) &&
                                   !symbols::is_launch_stub(function.name) && !is_excluded(function));
  };
  turn_sleds_into_hooks(file, is_wanted, output.counts_for_gprof ? Marks::kept : Marks::removed);
  unhook_naked_functions(file);
  size_t kept = 0;
  if (output.is_filtered) {
    for (const HookedFunction& function : hooked_functions(file))
      kept += is_wanted(function.symbol) || remove_hooks(function, file) ? 0 : 1;
  }
  if (file.is_changed()) replace_file(fs::canonical(output.path), file.changed_bytes());
  if (kept > 0)
    throw std::runtime_error("the hooks of " + counted(kept, "function") + " are called in an unknown way");
}

}  // namespace gpuprof::gpucc
