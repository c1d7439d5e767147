#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "spool/records.hpp"
#include "symbols/debug_info.hpp"
#include "symbols/jumps.hpp"

namespace gpuprof::symbols {

struct Symbol {
  uint64_t begin = 0;
  uint64_t end = 0;
  const char* name = nullptr;
};

// The functions of one program or library, at the addresses that it had in the recorded process.
class ModuleSymbols {
 public:
  explicit ModuleSymbols(const spool::Module& module);
  // The file as it is now, at its own addresses.
  explicit ModuleSymbols(const std::string& path) : ModuleSymbols(path, "", 0, std::nullopt) {}

  // Why it has no symbols, or "".
  const std::string& problem() const { return problem_; }
  const std::vector<Symbol>& symbols() const { return symbols_; }
  const Symbol* symbol_at(uint64_t address) const;
  // Only for a module with no problem.
  DebugInfo& debug_info();
  // Only for a module with no problem.
  std::optional<Jumps::Target> target_of(uint64_t jump);
  bool jumps_to_import(uint64_t address);
  bool follows_pause(uint64_t address);

 private:
  void read_jumps();
  ModuleSymbols(const std::string& path, const std::string& copy, uint64_t load_bias,
                const std::optional<std::string>& build_id);
  void read_symbols();

  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  Dwfl_Module* module_ = nullptr;
  std::string problem_;
  std::vector<Symbol> symbols_;
  std::optional<DebugInfo> debug_info_;
  std::optional<Jumps> jumps_;
  Dwarf_Addr bias_ = 0;
};

}  // namespace gpuprof::symbols
