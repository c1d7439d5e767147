// Reads a cubin in memory. libelf is not used, so that a traced program gains no library.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

namespace gpuprof::cuda {

template <class T>
std::optional<T> read_at(std::string_view image, uint64_t offset) {
  if (offset > image.size() || image.size() - offset < sizeof(T)) return {};
  T value;
  std::memcpy(&value, image.data() + offset, sizeof value);
  return value;
}

// Empty if there is none.
std::string_view section_of(std::string_view image, std::string_view name);
std::vector<std::string_view> sections_beginning(std::string_view image, std::string_view prefix);
// Also of one that takes no room in the file.
uint64_t size_of_section(std::string_view image, std::string_view name);

}  // namespace gpuprof::cuda
