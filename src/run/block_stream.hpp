#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "common/file.hpp"
#include "spool/format.hpp"

namespace gpuprof::run {

// The blocks of a running process: those of its spool file as it grows, and then those sent over a socket.
class BlockStream {
 public:
  // A `spool` that is not a regular file stands for none.
  BlockStream(const std::filesystem::path& spool, int socket);

  // Waits for a block. False at the end, which a killed process may have put in the middle of one.
  bool next(spool::BlockHeader& header, std::vector<std::byte>& payload);
  // Until then the file holds everything, and no profile is needed.
  bool has_left_file() const { return file_length_ && offset_ >= *file_length_; }

 private:
  bool next_in_file(uint64_t length, spool::BlockHeader& header, std::vector<std::byte>& payload);
  bool socket_is_ready(int milliseconds) const;
  bool receive(std::span<std::byte> bytes) const;

  std::optional<File> file_;
  const int socket_;
  uint64_t offset_ = sizeof(spool::FileHeader);
  std::optional<uint64_t> file_length_;
};

}  // namespace gpuprof::run
