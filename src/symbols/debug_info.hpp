#pragma once

#include <elfutils/libdwfl.h>

#include <map>
#include <string>
#include <vector>

#include "events/definitions.hpp"

namespace gpuprof::symbols {

struct SourceFrame {
  // As the compiler recorded it: perhaps mangled, perhaps "".
  std::string function;
  events::SourceLine source;
  // Its mangled name, if it has one, and where it begins.
  std::string linkage_name{};
  events::SourceLine first{};
};

struct SourceExtent {
  events::SourceLine first{};
  uint32_t last_line = 0;
};

// The DWARF of one module. Addresses are those of the running process. What is unknown comes back empty.
class DebugInfo {
 public:
  explicit DebugInfo(Dwfl_Module* module);

  SourceExtent extent_of_function(uint64_t begin, uint64_t end);
  // Of the first function of the programmer's that was inlined there.
  SourceExtent extent_of_inlined_function(uint64_t begin, uint64_t end);
  // Of the rows of the line table that begin there.
  events::SourceLine first_line_at(uint64_t address);
  // The line at `address`, and then the call of each function that was inlined there, innermost first.
  std::vector<SourceFrame> frames_at(uint64_t address);

 private:
  // Code ranges by their first address. libdw's own look-up needs .debug_aranges, which Clang leaves out.
  struct Range {
    uint64_t end;
    Dwarf_Die die;
  };
  using Ranges = std::map<uint64_t, Range>;

  static void add_ranges(Ranges& ranges, Dwarf_Die die);
  static Dwarf_Die* find(Ranges& ranges, uint64_t address);
  Dwarf_Die* function_at(Dwarf_Die& unit, uint64_t address);

  Dwarf_Addr bias_ = 0;
  Ranges units_;
  std::map<Dwarf_Off, Ranges> functions_of_unit_;
};

}  // namespace gpuprof::symbols
