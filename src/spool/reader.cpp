#include "spool/reader.hpp"

#include <fcntl.h>

#include "spool/packet_codec.hpp"
#include "spool/record_codec.hpp"

namespace gpuprof::spool {

Reader::Reader(const std::filesystem::path& path) : file_(path, O_RDWR) {
  // A spooler needs a moment after its process has died.
  if (!file_.lock_within(std::chrono::seconds(2))) {
    throw std::runtime_error(path.string() + " is in use: its program or another merge is still running");
  }
  FileHeader header;
  if (!file_.read_at(0, std::as_writable_bytes(std::span(&header, 1))) ||
      header.magic != FileHeader().magic || header.version == 0) {
    throw std::runtime_error(path.string() + " is not a gpuprof spool");
  }
  if (header.version > kFormatVersion) {
    throw std::runtime_error(path.string() + " has spool format " + std::to_string(header.version) +
                             ", and this gpuprof reads up to " + std::to_string(kFormatVersion));
  }
}

BlockHeader Reader::read_block(uint64_t offset, std::vector<std::byte>& payload) const {
  BlockHeader header;
  if (!file_.read_at(offset, std::as_writable_bytes(std::span(&header, 1))))
    throw Damaged("the file ends early");
  if (header.payload_bytes > kMaxPayloadBytes) throw Damaged("a block is larger than any that is written");
  payload.resize(header.payload_bytes);
  if (!file_.read_at(offset + sizeof header, payload)) throw Damaged("the file ends early");
  if (checksum(header.thread, payload) != header.checksum) throw Damaged("a checksum is wrong");
  return header;
}

void Reader::read_packets(const std::function<void(Packet&&)>& receive) {
  const uint64_t size = file_.size();
  std::vector<std::byte> payload;
  uint64_t offset = sizeof(FileHeader);
  try {
    for (; offset < size; offset += sizeof(BlockHeader) + payload.size()) {
      const BlockHeader header = read_block(offset, payload);
      if (header.thread == kPacketsBlock) {
        decode_packets(payload, receive);
      } else {
        blocks_of_thread_[header.thread].push_back(offset);
      }
    }
  } catch (const Damaged& error) {
    damage_ = path().string() + " is damaged from byte " + std::to_string(offset) + " of " +
              std::to_string(size) + " on (" + error.what() + ")";
  }
}

std::vector<uint32_t> Reader::threads() const {
  std::vector<uint32_t> indexes;
  indexes.reserve(blocks_of_thread_.size());
  for (const auto& [thread, blocks] : blocks_of_thread_) indexes.push_back(thread);
  return indexes;
}

bool Reader::read_records(uint32_t thread, size_t block, std::vector<Record>& records) const {
  const auto blocks = blocks_of_thread_.find(thread);
  if (blocks == blocks_of_thread_.end() || block >= blocks->second.size()) return false;
  const uint64_t offset = blocks->second[block];
  thread_local std::vector<std::byte> payload;
  try {
    read_block(offset, payload);
    decode_records(payload, records);
  } catch (const Damaged& error) {
    throw Damaged(path().string() + " is damaged at byte " + std::to_string(offset) + ": " + error.what());
  }
  return true;
}

}  // namespace gpuprof::spool
