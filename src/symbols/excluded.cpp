#include "symbols/excluded.hpp"

#include <stdexcept>

#include "symbols/module_symbols.hpp"
#include "symbols/names.hpp"

namespace gpuprof::symbols {

Exclusions excluded_functions(const std::string& module_path, const SelectFile& select_file) {
  ModuleSymbols module(module_path);
  if (!module.problem().empty()) throw std::runtime_error(module_path + ": " + module.problem());
  const SelectFile::Lists& lists = select_file.lists();
  const bool needs_files = !lists.excluded_files.empty() || !lists.included_files.empty();
  std::vector<std::pair<uint64_t, uint64_t>> excluded;
  std::vector<std::string> names;
  for (const Symbol& symbol : module.symbols()) {
    // Of aliases, the trace names only one.
    if (module.symbol_at(symbol.begin) != &symbol) continue;
    const FunctionName name = name_of_function(symbol.name);
    names.push_back(name.readable);
    if (!select_file.selects_function(name.readable) ||
        (needs_files && !select_file.selects_file(
                            module.debug_info().extent_of_function(symbol.begin, symbol.end).first.file)))
      excluded.emplace_back(symbol.begin, symbol.end);
  }
  return {excluded, select_file.idle_entries(names)};
}

}  // namespace gpuprof::symbols
