#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <utility>

namespace gpuprof {

// A queue with no bound, from one thread to one other. Neither takes a lock.
template <class T>
class OneWayQueue {
 public:
  OneWayQueue() = default;
  OneWayQueue(const OneWayQueue&) = delete;
  OneWayQueue& operator=(const OneWayQueue&) = delete;
  ~OneWayQueue() {
    while (oldest_ != nullptr) delete std::exchange(oldest_, oldest_->next.load());
  }

  void push(T&& item) {
    if (newest_->size.load(std::memory_order_relaxed) == kChunkItems) [[unlikely]]
      grow();
    const size_t size = newest_->size.load(std::memory_order_relaxed);
    newest_->items[size] = std::move(item);
    newest_->size.store(size + 1, std::memory_order_release);
  }

  // Calls `take` with each item, oldest first.
  template <class Take>
  void drain(Take take) {
    for (;; taken_ = 0) {
      // Read first: a chunk that has a successor is full.
      Chunk* const next = oldest_->next.load(std::memory_order_acquire);
      for (const size_t size = oldest_->size.load(std::memory_order_acquire); taken_ < size;)
        take(std::move(oldest_->items[taken_++]));
      if (next == nullptr) return;
      delete std::exchange(oldest_, next);
    }
  }

 private:
  static constexpr size_t kChunkItems = 128;

  struct Chunk {
    std::atomic<size_t> size = 0;
    std::atomic<Chunk*> next = nullptr;
    std::array<T, kChunkItems> items{};
  };

  [[gnu::noinline]] void grow() {
    auto* const chunk = new Chunk;
    std::exchange(newest_, chunk)->next.store(chunk, std::memory_order_release);
  }

  Chunk* newest_ = new Chunk;
  Chunk* oldest_ = newest_;
  size_t taken_ = 0;
};

}  // namespace gpuprof
