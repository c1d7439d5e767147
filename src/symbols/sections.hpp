#pragma once

#include <gelf.h>

#include <optional>
#include <string>
#include <string_view>

namespace gpuprof::symbols {

inline constexpr std::string_view kSectionOfGo = ".go.buildinfo";

std::optional<GElf_Shdr> section_of(Elf* elf, std::string_view name);
// These are false also of what is no ELF file, or cannot be read.
bool has_section(const std::string& path, std::string_view name);
bool holds_text(const std::string& path, std::string_view section, std::string_view text);
// In its SHT_DYNSYM or SHT_SYMTAB.
bool defines(const std::string& path, Elf64_Word table_type, const char* symbol);

}  // namespace gpuprof::symbols
