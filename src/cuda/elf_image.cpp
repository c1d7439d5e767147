#include "cuda/elf_image.hpp"

#include <elf.h>

namespace gpuprof::cuda {
namespace {

std::string_view contents_of(std::string_view image, const std::optional<Elf64_Shdr>& header) {
  return header && header->sh_offset <= image.size() ? image.substr(header->sh_offset, header->sh_size) : "";
}

std::vector<Elf64_Shdr> headers_of(std::string_view image, auto is_wanted) {
  const auto file = read_at<Elf64_Ehdr>(image, 0);
  if (!file || !image.starts_with(ELFMAG)) return {};
  const auto section = [&](size_t index) {
    return read_at<Elf64_Shdr>(image, file->e_shoff + index * sizeof(Elf64_Shdr));
  };
  const std::string_view names = contents_of(image, section(file->e_shstrndx));
  std::vector<Elf64_Shdr> wanted;
  for (size_t index = 1; index < file->e_shnum; ++index) {
    const auto header = section(index);
    if (!header || header->sh_name >= names.size()) break;
    const std::string_view rest = names.substr(header->sh_name);
    if (is_wanted(rest.substr(0, rest.find('\0')))) wanted.push_back(*header);
  }
  return wanted;
}

std::optional<Elf64_Shdr> header_of(std::string_view image, std::string_view name) {
  const auto headers = headers_of(image, [&](std::string_view each) { return each == name; });
  return headers.empty() ? std::nullopt : std::optional(headers.front());
}

}  // namespace

std::string_view section_of(std::string_view image, std::string_view name) {
  return contents_of(image, header_of(image, name));
}

std::vector<std::string_view> sections_beginning(std::string_view image, std::string_view prefix) {
  std::vector<std::string_view> sections;
  for (const Elf64_Shdr& header :
       headers_of(image, [&](std::string_view name) { return name.starts_with(prefix); }))
    sections.push_back(contents_of(image, header));
  return sections;
}

uint64_t size_of_section(std::string_view image, std::string_view name) {
  return header_of(image, name).value_or(Elf64_Shdr()).sh_size;
}

}  // namespace gpuprof::cuda
