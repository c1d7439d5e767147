#pragma once

#include <gmock/gmock.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <string_view>
#include <system_error>

#include "events/attributes.hpp"

namespace gpuprof {

// The standard's distributions differ between libraries, so a seed would not repeat a failure elsewhere.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  uint64_t below(uint64_t limit) { return engine_() % limit; }
  // Every width is as likely as another, so that small numbers are not rare.
  uint64_t of_any_width() {
    const uint64_t unused_bits = below(64);
    return engine_() >> unused_bits;
  }

 private:
  std::mt19937_64 engine_;
};

class ScratchFolder {
 public:
  ScratchFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "gpuprof-test-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw std::system_error(errno, std::generic_category(), pattern);
    path_ = pattern;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

  // Returns the file's path.
  std::string write(const std::string& name, std::string_view contents) const {
    // Some file systems wait for the disk when a file is truncated and written again.
    std::filesystem::remove(path_ / name);
    std::ofstream file(path_ / name, std::ios::binary);
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file << contents << std::flush;
    return path_ / name;
  }

 private:
  std::filesystem::path path_;
};

// What `action` throws, or "". Unlike GoogleTest's ThrowsMessage, it does not run it again on a failure.
template <class Exception = std::runtime_error>
std::string message_of(const auto& action) {
  try {
    action();
  } catch (const Exception& error) {
    return error.what();
  }
  return "";
}

// They last as long as the test program.
inline events::Attributes lasting(std::vector<events::AttributeValue> attributes) {
  static std::deque<std::vector<events::AttributeValue>> all;
  return all.emplace_back(std::move(attributes));
}

}  // namespace gpuprof
