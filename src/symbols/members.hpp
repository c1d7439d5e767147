#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gpuprof::symbols {

// A scalar or a pointer inside a structure that a function takes.
struct Member {
  // From 0.
  uint32_t parameter;
  uint32_t offset;
  uint32_t bytes;
  // What follows the parameter's name, such as ".box.sides[2]".
  std::string path;
};

// Empty unless the file's DWARF has types, and a function of this name outside every namespace.
std::vector<Member> members_of_parameters(const std::string& file, const std::string& function);

}  // namespace gpuprof::symbols
