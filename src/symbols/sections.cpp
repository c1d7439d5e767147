#include "symbols/sections.hpp"

#include <cstring>
#include <memory>

#include "common/file.hpp"

namespace gpuprof::symbols {
namespace {

// Null if it cannot be read.
std::unique_ptr<Elf, decltype(&elf_end)> map_elf(const std::string& path) {
  const std::optional<File> file = open_if_allowed(path);
  const bool can_read = file && elf_version(EV_CURRENT) != EV_NONE;
  Elf* const elf = can_read ? elf_begin(file->descriptor(), ELF_C_READ_MMAP, nullptr) : nullptr;
  // The descriptor is about to be closed.
  elf_cntl(elf, ELF_C_FDREAD);
  return {elf, elf_end};
}

}  // namespace

std::optional<GElf_Shdr> section_of(Elf* elf, std::string_view name) {
  size_t names = 0;
  if (elf == nullptr || elf_getshdrstrndx(elf, &names) != 0) return {};
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    const char* const found =
        gelf_getshdr(section, &header) != nullptr ? elf_strptr(elf, names, header.sh_name) : nullptr;
    if (found != nullptr && found == name) return header;
  }
  return {};
}

bool has_section(const std::string& path, std::string_view name) {
  return section_of(map_elf(path).get(), name).has_value();
}

bool holds_text(const std::string& path, std::string_view section, std::string_view text) {
  const auto elf = map_elf(path);
  const std::optional<GElf_Shdr> header = section_of(elf.get(), section);
  const Elf_Data* const bytes = header
                                    ? elf_getdata_rawchunk(elf.get(), static_cast<int64_t>(header->sh_offset),
                                                           header->sh_size, ELF_T_BYTE)
                                    : nullptr;
  return bytes != nullptr && memmem(bytes->d_buf, bytes->d_size, text.data(), text.size()) != nullptr;
}

bool defines(const std::string& path, Elf64_Word table_type, const char* symbol) {
  const auto elf = map_elf(path);
  for (Elf_Scn* table = nullptr; (table = elf_nextscn(elf.get(), table)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(table, &header) == nullptr || header.sh_type != table_type) continue;
    // Nearly every file is ruled out by its names alone.
    const Elf_Data* const names = elf_getdata(elf_getscn(elf.get(), header.sh_link), nullptr);
    if (names == nullptr || names->d_buf == nullptr ||
        memmem(names->d_buf, names->d_size, symbol, std::strlen(symbol) + 1) == nullptr)
      return false;
    Elf_Data* const symbols = elf_getdata(table, nullptr);
    GElf_Sym each;
    for (int index = 1; gelf_getsym(symbols, index, &each) != nullptr; ++index) {
      const char* const name = elf_strptr(elf.get(), header.sh_link, each.st_name);
      if (each.st_shndx != SHN_UNDEF && name != nullptr && std::strcmp(name, symbol) == 0) return true;
    }
  }
  return false;
}

}  // namespace gpuprof::symbols
