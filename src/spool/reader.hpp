#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "common/file.hpp"
#include "spool/format.hpp"
#include "spool/records.hpp"

namespace gpuprof::spool {

// Reads one process's spool up to its first damaged block.
class Reader {
 public:
  // Throws if the file is not a spool, is of a later version, or is still being written.
  explicit Reader(const std::filesystem::path& path);

  // Call this first, and once: it also checks the blocks and finds each thread's.
  void read_packets(const std::function<void(Packet&&)>& receive);

  std::vector<uint32_t> threads() const;
  // One block of a thread's records, by its number. False if there is no such block.
  bool read_records(uint32_t thread, size_t block, std::vector<Record>& records) const;
  // What was wrong with the file, or "".
  const std::string& damage() const { return damage_; }
  const std::filesystem::path& path() const { return file_.path(); }

 private:
  BlockHeader read_block(uint64_t offset, std::vector<std::byte>& payload) const;

  File file_;
  std::map<uint32_t, std::vector<uint64_t>> blocks_of_thread_;
  std::string damage_;
};

}  // namespace gpuprof::spool
