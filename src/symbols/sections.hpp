#pragma once

#include <string>
#include <string_view>

namespace gpuprof::symbols {

// False also of what is no ELF file, or cannot be read.
bool has_section(const std::string& path, std::string_view name);

}  // namespace gpuprof::symbols
