#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "channel/stacks/block.hpp"
#include "common/file.hpp"

namespace gpuprof::symbols {

// The call frame information of one x86-64 program or library, as libdw interprets it.
class UnwindTables {
 public:
  // One that cannot be read has no rules.
  explicit UnwindTables(const std::string& path);
  // The kernel's own library, which is the same in this process.
  static UnwindTables of_vdso();

  // The rules of the piece of code that begins at this address of the file. There is at least one.
  std::vector<channel::UnwindRule> rules_of_piece(uint64_t begin) const;

 private:
  UnwindTables() = default;
  void open(Elf* elf);

  std::optional<File> file_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> tables_{nullptr, dwarf_cfi_end};
  // Code that is compiled with -g and without unwind tables has its rules there.
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> debug_information_{nullptr, dwarf_end};
  // Go's compiler writes no tables there, and keeps the frame pointer.
  channel::AddressRange go_code_{};
};

}  // namespace gpuprof::symbols
