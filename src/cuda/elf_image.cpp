#include "cuda/elf_image.hpp"

#include <elf.h>

namespace gpuprof::cuda {
namespace {

std::string_view contents_of(std::string_view image, const std::optional<Elf64_Shdr>& header) {
  return header && header->sh_offset <= image.size() ? image.substr(header->sh_offset, header->sh_size) : "";
}

std::optional<Elf64_Shdr> header_of(std::string_view image, std::string_view name) {
  const auto file = read_at<Elf64_Ehdr>(image, 0);
  if (!file || !image.starts_with(ELFMAG)) return {};
  const auto section = [&](size_t index) {
    return read_at<Elf64_Shdr>(image, file->e_shoff + index * sizeof(Elf64_Shdr));
  };
  const std::string_view names = contents_of(image, section(file->e_shstrndx));
  for (size_t index = 1; index < file->e_shnum; ++index) {
    const auto header = section(index);
    if (!header || header->sh_name >= names.size()) return {};
    const std::string_view rest = names.substr(header->sh_name);
    if (rest.substr(0, rest.find('\0')) == name) return header;
  }
  return {};
}

}  // namespace

std::string_view section_of(std::string_view image, std::string_view name) {
  return contents_of(image, header_of(image, name));
}

uint64_t size_of_section(std::string_view image, std::string_view name) {
  return header_of(image, name).value_or(Elf64_Shdr()).sh_size;
}

}  // namespace gpuprof::cuda
