// Reads a 64-bit object, program or library, and collects changes to it. Everything throws if it is damaged.
#pragma once

#include <elf.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuprof::gpucc {

bool is_elf(std::string_view bytes);

// In an object, the address counts from the section's start.
struct Place {
  uint32_t section = 0;
  uint64_t address = 0;

  Place operator+(uint64_t bytes) const { return {section, address + bytes}; }
  auto operator<=>(const Place&) const = default;
};

struct ElfSymbol {
  // Without the version that a linker appends to an import.
  std::string_view name;
  Place place;
  // 0 unless it is a function.
  uint64_t code_size = 0;
};

struct Relocation {
  Elf64_Word type = R_X86_64_NONE;
  uint32_t symbol = 0;
  int64_t addend = 0;
  // Where the file has it.
  uint64_t entry = 0;
};

class ElfFile {
 public:
  // `bytes` must outlive it, and what is read stays as it was whatever is changed.
  explicit ElfFile(std::string_view bytes);

  std::string_view bytes() const { return bytes_; }
  Elf64_Half machine() const { return header_.e_machine; }
  bool is_object() const { return header_.e_type == ET_REL; }
  const std::vector<Elf64_Shdr>& sections() const { return sections_; }
  std::vector<uint32_t> sections_named(std::string_view name) const;
  // By index; none if it is stripped.
  const std::vector<ElfSymbol>& symbols() const { return symbols_; }
  std::optional<uint32_t> symbol_named(std::string_view name) const;
  // Those of the sections that are loaded, by address. A linked file has them only from --emit-relocs.
  const std::map<uint64_t, Relocation>& relocations(uint32_t section);
  std::optional<Relocation> relocation_at(Place place);

  // Not for an object.
  std::optional<Place> place_of_code(uint64_t address) const;
  // Up to the section's end.
  std::string_view bytes_from(Place place) const;
  template <class T>
  T value_at(Place place) const {
    return item_in<T>(bytes_from(place), 0);
  }

  // Also cancels the relocations of these bytes.
  void overwrite(Place place, std::string_view bytes);
  // The section must have relocations already.
  void add_relocation(Place place, Elf64_Word type, uint32_t symbol, int64_t addend);
  bool is_changed() const { return !changes_.empty() || !added_relocations_.empty(); }
  std::string changed_bytes() const;

 private:
  static std::string_view part_of(std::string_view bytes, uint64_t offset, uint64_t size);
  template <class T>
  static T item_in(std::string_view bytes, uint64_t index) {
    T item;
    std::memcpy(&item, part_of(bytes, index * sizeof item, sizeof item).data(), sizeof item);
    return item;
  }
  const Elf64_Shdr& section(uint64_t index) const;
  std::string_view contents(uint64_t index) const;
  std::string_view string_at(uint64_t table, uint64_t offset) const;
  void read_symbols(uint32_t table, uint32_t large_section_numbers);

  std::string_view bytes_;
  Elf64_Ehdr header_;
  std::vector<Elf64_Shdr> sections_;
  std::vector<ElfSymbol> symbols_;
  // These three are by the section that is relocated.
  std::map<uint32_t, uint32_t> relocation_tables_;
  std::map<uint32_t, std::map<uint64_t, Relocation>> relocations_;
  std::map<uint32_t, std::vector<Elf64_Rela>> added_relocations_;
  // Offsets in the file and their new bytes, in the order in which they were made.
  std::vector<std::pair<uint64_t, std::string>> changes_;
};

}  // namespace gpuprof::gpucc
