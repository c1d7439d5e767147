// Long lists in one temporary file, which are read at any place in little memory.
#pragma once

#include <array>
#include <cstring>
#include <mutex>
#include <vector>

#include "common/file.hpp"
#include "events/definitions.hpp"

namespace gpuprof::flows {

// Any thread may append. Reading comes afterwards. A small run never needs the file.
class ScratchFile {
 public:
  explicit ScratchFile(std::filesystem::path folder) : folder_(std::move(folder)) {}

  const std::filesystem::path& folder() const { return folder_; }

  uint64_t append(std::span<const std::byte> bytes) {
    const std::lock_guard lock(mutex_);
    if (buffer_.size() >= kBufferBytes) {
      if (!file_) file_.emplace(File::temporary(folder_));
      file_->append(buffer_);
      written_ += buffer_.size();
      buffer_.clear();
    }
    buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
    return written_ + buffer_.size() - bytes.size();
  }

  // Only what one call appended.
  void read(uint64_t offset, std::span<std::byte> bytes) const {
    if (offset >= written_) {
      std::memcpy(bytes.data(), &buffer_[offset - written_], bytes.size());
    } else if (!file_->read_at(offset, bytes)) {
      throw std::runtime_error("the temporary file " + file_->path().string() + " was cut short");
    }
  }

 private:
  static constexpr size_t kBufferBytes = size_t{500} << 10U;

  const std::filesystem::path folder_;
  std::mutex mutex_;
  std::vector<std::byte> buffer_;
  std::optional<File> file_;
  uint64_t written_ = 0;
};

// Add everything, call close(), and then read. Each item has a time `end`.
template <class Item, size_t kBlockBytes = 2048>
class Series {
 public:
  explicit Series(ScratchFile& file) : file_(&file) {}

  void add(const Item& item) {
    cached_[0].items.push_back(item);
    if (++size_ % kBlockItems == 0) write_block();
  }
  void close() {
    if (!cached_[0].items.empty()) write_block();
    forget_blocks();
  }
  void forget_blocks() { cached_ = {}; }

  size_t size() const { return size_; }
  Item operator[](size_t index) { return block(index / kBlockItems)[index % kBlockItems]; }

  // For items in the order of time. It is size() if none ends that late.
  size_t first_reaching(events::Ticks time) {
    const bool is_near =
        near_ < blocks_.size() && blocks_[near_].end >= time && (near_ == 0 || blocks_[near_ - 1].end < time);
    if (!is_near) near_ = std::ranges::lower_bound(blocks_, time, {}, &Block::end) - blocks_.begin();
    if (near_ == blocks_.size()) return size_;
    const std::vector<Item>& items = block(near_);
    return near_ * kBlockItems + (std::ranges::lower_bound(items, time, {}, &Item::end) - items.begin());
  }

 private:
  static constexpr size_t kBlockItems = kBlockBytes / sizeof(Item);

  struct Block {
    events::Ticks end;
    uint64_t offset;
  };
  struct Cached {
    size_t number = SIZE_MAX;
    std::vector<Item> items{};
  };

  void write_block() {
    std::vector<Item>& items = cached_[0].items;
    blocks_.push_back({items.back().end, file_->append(std::as_bytes(std::span(items)))});
    items.clear();
  }

  const std::vector<Item>& block(size_t number) {
    Cached& cached = cached_[number % 2];
    if (cached.number != number) {
      cached.items.resize(std::min(kBlockItems, size_ - number * kBlockItems));
      file_->read(blocks_[number].offset, std::as_writable_bytes(std::span(cached.items)));
      cached.number = number;
    }
    return cached.items;
  }

  ScratchFile* file_;
  std::vector<Block> blocks_;
  // Two, as readers go to and fro across the end of a block.
  std::array<Cached, 2> cached_;
  size_t size_ = 0;
  size_t near_ = 0;
};

}  // namespace gpuprof::flows
