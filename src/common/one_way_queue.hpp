#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <utility>

#include "common/prefetch.hpp"

namespace gpuprof {

// A queue with no bound, from one thread to one other. Neither takes a lock. It keeps its memory for reuse,
// as new pages would cost the pushing thread a fault each.
template <class T>
class OneWayQueue {
 public:
  OneWayQueue() = default;
  OneWayQueue(const OneWayQueue&) = delete;
  OneWayQueue& operator=(const OneWayQueue&) = delete;
  ~OneWayQueue() {
    while (spare_ != nullptr) delete std::exchange(spare_, spare_->next.load());
  }

  // Makes the next push quicker.
  void prepare_push() {
    constexpr size_t kLineBytes = 64;
    const size_t size = make_room();
    // An item's first line is the last of the one before it, if they share one.
    const auto* const last = reinterpret_cast<const char*>(&newest_->items[size]) + sizeof(T) - 1;
    for (size_t back = 0; back < sizeof(T); back += kLineBytes) prefetch_for_writing(last - back);
  }

  void push(T&& item) {
    const size_t size = make_room();
    newest_->items[size] = std::move(item);
    newest_->size.store(size + 1, std::memory_order_release);
  }

  // Calls `take` with each item, oldest first.
  template <class Take>
  void drain(Take take) {
    for (Chunk* chunk = oldest_.load(std::memory_order_relaxed);; taken_ = 0) {
      // Read first: a chunk that has a successor is full.
      Chunk* const next = chunk->next.load(std::memory_order_acquire);
      for (const size_t size = chunk->size.load(std::memory_order_acquire); taken_ < size;)
        take(std::move(chunk->items[taken_++]));
      if (next == nullptr) return;
      oldest_.store(chunk = next, std::memory_order_release);
    }
  }

 private:
  static constexpr size_t kChunkItems = 128;

  struct Chunk {
    std::atomic<size_t> size = 0;
    std::atomic<Chunk*> next = nullptr;
    std::array<T, kChunkItems> items{};
  };

  // Returns the size of the newest chunk.
  size_t make_room() {
    if (newest_->size.load(std::memory_order_relaxed) == kChunkItems) [[unlikely]]
      grow();
    return newest_->size.load(std::memory_order_relaxed);
  }

  [[gnu::noinline]] void grow() {
    const bool has_spare = spare_ != oldest_.load(std::memory_order_acquire);
    Chunk* const chunk = has_spare ? std::exchange(spare_, spare_->next.load()) : new Chunk;
    chunk->size.store(0, std::memory_order_relaxed);
    chunk->next.store(nullptr, std::memory_order_relaxed);
    std::exchange(newest_, chunk)->next.store(chunk, std::memory_order_release);
  }

  // One list, from the first drained chunk to the oldest that is not, and on to the newest.
  Chunk* spare_ = new Chunk;
  Chunk* newest_ = spare_;
  std::atomic<Chunk*> oldest_ = spare_;
  size_t taken_ = 0;
};

}  // namespace gpuprof
