#include "symbols/sections.hpp"

#include <gelf.h>

#include <memory>

#include "common/file.hpp"

namespace gpuprof::symbols {

bool has_section(const std::string& path, std::string_view name) {
  const std::optional<File> file = open_if_allowed(path);
  if (!file || elf_version(EV_CURRENT) == EV_NONE) return false;
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file->descriptor(), ELF_C_READ, nullptr),
                                                     elf_end);
  size_t names = 0;
  if (elf == nullptr || elf_getshdrstrndx(elf.get(), &names) != 0) return false;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr header;
    const char* const found =
        gelf_getshdr(section, &header) != nullptr ? elf_strptr(elf.get(), names, header.sh_name) : nullptr;
    if (found != nullptr && found == name) return true;
  }
  return false;
}

}  // namespace gpuprof::symbols
