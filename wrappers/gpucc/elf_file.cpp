#include "gpucc/elf_file.hpp"

#include <algorithm>
#include <stdexcept>

namespace gpuprof::gpucc {
namespace {

template <class T>
std::string_view bytes_of(const T& item) {
  return {reinterpret_cast<const char*>(&item), sizeof item};
}

}  // namespace

bool is_elf(std::string_view bytes) { return bytes.starts_with(ELFMAG "\2\1"); }

ElfFile::ElfFile(std::string_view bytes) : bytes_(bytes), header_(item_in<Elf64_Ehdr>(bytes, 0)) {
  if (header_.e_shoff == 0) return;
  const std::string_view headers = part_of(bytes, header_.e_shoff, bytes.size() - header_.e_shoff);
  // With very many sections, their number is kept in the first.
  const uint64_t count = header_.e_shnum != 0 ? header_.e_shnum : item_in<Elf64_Shdr>(headers, 0).sh_size;
  for (uint64_t i = 0; i < count; ++i) sections_.push_back(item_in<Elf64_Shdr>(headers, i));
  uint32_t symbol_table = 0;
  uint32_t large_section_numbers = 0;
  for (uint32_t i = 0; i < count; ++i) {
    const Elf64_Shdr& table = sections_[i];
    if (table.sh_type == SHT_SYMTAB) symbol_table = i;
    if (table.sh_type == SHT_SYMTAB_SHNDX) large_section_numbers = i;
    if (table.sh_type == SHT_RELA && section(table.sh_link).sh_type == SHT_SYMTAB)
      relocation_tables_[table.sh_info] = i;
  }
  if (symbol_table != 0) read_symbols(symbol_table, large_section_numbers);
}

std::string_view ElfFile::part_of(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) throw std::runtime_error("it is damaged");
  return bytes.substr(offset, size);
}

const Elf64_Shdr& ElfFile::section(uint64_t index) const {
  if (index >= sections_.size()) throw std::runtime_error("it is damaged");
  return sections_[index];
}

std::string_view ElfFile::contents(uint64_t index) const {
  const Elf64_Shdr& header = section(index);
  return header.sh_type == SHT_NOBITS ? "" : part_of(bytes_, header.sh_offset, header.sh_size);
}

std::string_view ElfFile::string_at(uint64_t table, uint64_t offset) const {
  std::string_view text = contents(table);
  text.remove_prefix(std::min<uint64_t>(offset, text.size()));
  return text.substr(0, text.find('\0'));
}

void ElfFile::read_symbols(uint32_t table, uint32_t large_section_numbers) {
  const std::string_view entries = contents(table);
  for (uint64_t i = 0; i < entries.size() / sizeof(Elf64_Sym); ++i) {
    const auto symbol = item_in<Elf64_Sym>(entries, i);
    const std::string_view name = string_at(section(table).sh_link, symbol.st_name);
    const uint32_t number = symbol.st_shndx == SHN_XINDEX
                                ? item_in<uint32_t>(contents(large_section_numbers), i)
                            : symbol.st_shndx < SHN_LORESERVE ? symbol.st_shndx
                                                              : SHN_UNDEF;
    const bool is_code = ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && number != SHN_UNDEF;
    symbols_.push_back(
        {name.substr(0, name.find('@')), {number, symbol.st_value}, is_code ? symbol.st_size : 0});
  }
}

std::vector<uint32_t> ElfFile::sections_named(std::string_view name) const {
  const uint32_t names = header_.e_shstrndx == SHN_XINDEX ? section(0).sh_link : header_.e_shstrndx;
  std::vector<uint32_t> found;
  for (uint32_t i = 0; i < sections_.size(); ++i) {
    if (string_at(names, sections_[i].sh_name) == name) found.push_back(i);
  }
  return found;
}

std::optional<uint32_t> ElfFile::symbol_named(std::string_view name) const {
  const auto found = std::ranges::find(symbols_, name, &ElfSymbol::name);
  return found != symbols_.end() ? std::optional<uint32_t>(found - symbols_.begin()) : std::nullopt;
}

const std::map<uint64_t, Relocation>& ElfFile::relocations(uint32_t section_number) {
  const auto [known, is_new] = relocations_.try_emplace(section_number);
  const auto table = relocation_tables_.find(section_number);
  if (!is_new || table == relocation_tables_.end()) return known->second;
  const std::string_view entries = contents(table->second);
  for (uint64_t i = 0; i < entries.size() / sizeof(Elf64_Rela); ++i) {
    const auto entry = item_in<Elf64_Rela>(entries, i);
    if (ELF64_R_TYPE(entry.r_info) == 0) continue;
    if (ELF64_R_SYM(entry.r_info) >= symbols_.size()) throw std::runtime_error("it is damaged");
    known->second[entry.r_offset] = {static_cast<Elf64_Word>(ELF64_R_TYPE(entry.r_info)),
                                     static_cast<uint32_t>(ELF64_R_SYM(entry.r_info)), entry.r_addend,
                                     section(table->second).sh_offset + i * sizeof entry};
  }
  return known->second;
}

std::optional<Relocation> ElfFile::relocation_at(Place place) {
  const auto& all = relocations(place.section);
  const auto found = all.find(place.address);
  return found != all.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<Place> ElfFile::place_of_code(uint64_t address) const {
  for (uint32_t i = 0; i < sections_.size(); ++i) {
    if ((sections_[i].sh_flags & SHF_EXECINSTR) != 0 && address - sections_[i].sh_addr < sections_[i].sh_size)
      return Place{i, address};
  }
  return {};
}

std::string_view ElfFile::bytes_from(Place place) const {
  const std::string_view all = contents(place.section);
  return all.substr(std::min<uint64_t>(place.address - section(place.section).sh_addr, all.size()));
}

void ElfFile::overwrite(Place place, std::string_view bytes) {
  changes_.emplace_back(part_of(bytes_from(place), 0, bytes.size()).data() - bytes_.data(), bytes);
  const auto& all = relocations(place.section);
  for (auto inside = all.lower_bound(place.address);
       inside != all.end() && inside->first < place.address + bytes.size(); ++inside) {
    // Type 0 does nothing on any machine.
    changes_.emplace_back(inside->second.entry + offsetof(Elf64_Rela, r_info), bytes_of(Elf64_Xword{0}));
  }
}

void ElfFile::add_relocation(Place place, Elf64_Word type, uint32_t symbol, int64_t addend) {
  if (!relocation_tables_.contains(place.section)) throw std::runtime_error("its code has no relocations");
  added_relocations_[place.section].push_back({place.address, ELF64_R_INFO(symbol, type), addend});
}

std::string ElfFile::changed_bytes() const {
  std::string changed(bytes_);
  for (const auto& [offset, bytes] : changes_) changed.replace(offset, bytes.size(), bytes);
  // A table that grows moves to the file's end.
  for (auto [relocated, entries] : added_relocations_) {
    const uint32_t table = relocation_tables_.at(relocated);
    Elf64_Shdr header = section(table);
    const std::string_view old = part_of(changed, header.sh_offset, header.sh_size);
    for (uint64_t i = 0; i < old.size() / sizeof(Elf64_Rela); ++i) {
      if (const auto entry = item_in<Elf64_Rela>(old, i); entry.r_info != 0) entries.push_back(entry);
    }
    // Linkers expect the two relocations of an access to a thread's variable to be neighbours.
    std::ranges::stable_sort(entries, {}, &Elf64_Rela::r_offset);
    changed.append(-changed.size() % alignof(Elf64_Rela), '\0');
    header.sh_offset = changed.size();
    header.sh_size = entries.size() * sizeof(Elf64_Rela);
    for (const Elf64_Rela& entry : entries) changed.append(bytes_of(entry));
    changed.replace(header_.e_shoff + table * sizeof header, sizeof header, bytes_of(header));
  }
  return changed;
}

}  // namespace gpuprof::gpucc
