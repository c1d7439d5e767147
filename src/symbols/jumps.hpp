// Where an x86-64 jump or direct call in a program or library leads, as far as its file says, and where it
// spins.
#pragma once

#include <gelf.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>

namespace gpuprof::symbols {

// Addresses are the file's own.
class Jumps {
 public:
  struct Target {
    // 0 for a function of another file.
    uint64_t address = 0;
    // Only if the loader binds it.
    std::string_view import{};
  };

  explicit Jumps(Elf* elf);

  // None if there is no jump, or if it goes through a pointer of the program's.
  std::optional<Target> target_of(uint64_t jump) const;
  // Only of a jump through a slot that the loader fills, as in the PLT.
  std::optional<Target> import_of(uint64_t jump) const;
  // Whether a `pause` lies here or a few instructions before, as in the loop of a busy wait.
  bool follows_pause(uint64_t address) const;

 private:
  void read_imports(Elf_Scn* relocations, const GElf_Shdr& header);
  std::string_view code_at(uint64_t address) const;

  Elf* elf_;
  // By the address of the slot that the loader fills.
  std::unordered_map<uint64_t, Target> imports_;
};

}  // namespace gpuprof::symbols
