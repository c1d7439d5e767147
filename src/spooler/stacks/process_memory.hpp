#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "common/file.hpp"

namespace gpuprof::spooler {

// Another process's memory. What was read is kept until forget().
class ProcessMemory {
 public:
  explicit ProcessMemory(pid_t process)
      : file_(open_if_allowed("/proc/" + std::to_string(process) + "/mem")) {}

  bool is_readable() const { return file_.has_value(); }
  void forget() {
    for (Page& page : pages_) page.address = UINT64_MAX;
  }

  // 0 if there is none.
  uint64_t word_at(uint64_t address) {
    if (address % sizeof(uint64_t) != 0) return 0;
    Page& page = pages_[address / kPage % pages_.size()];
    if (const uint64_t start = address / kPage * kPage; page.address != start) {
      page.address = start;
      if (!read(start, page.words.data(), kPage)) page.words.fill(0);
    }
    return page.words[address % kPage / sizeof(uint64_t)];
  }

  // "" if there are none.
  std::string bytes_at(uint64_t address, size_t count) const {
    std::string bytes(count, '\0');
    return read(address, bytes.data(), count) ? bytes : "";
  }

 private:
  static constexpr uint64_t kPage = 4096;
  struct Page {
    uint64_t address = UINT64_MAX;
    std::array<uint64_t, kPage / sizeof(uint64_t)> words;
  };

  bool read(uint64_t address, void* into, size_t count) const {
    return file_ && pread(file_->descriptor(), into, count, static_cast<off_t>(address)) ==
                        static_cast<ssize_t>(count);
  }

  const std::optional<File> file_;
  std::vector<Page> pages_{16};
};

}  // namespace gpuprof::spooler
