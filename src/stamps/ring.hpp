#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace gpuprof::stamps {

// Hands out the GPU memory in which kernels stamp. It works in pages, so that a kernel that runs for hours
// holds up no other. A page is used again only after it was read and cleared. Not thread-safe.
class Ring {
 public:
  static constexpr uint32_t kPageBytes = 4096;

  struct Span {
    uint32_t offset = 0;
    uint32_t bytes = 0;
  };

  explicit Ring(uint32_t bytes) : users_(bytes / kPageBytes) {}

  // Aligned to 16 bytes. Empty if there is no room.
  std::optional<Span> take(uint32_t bytes) {
    bytes = (bytes + 15U) & ~15U;
    if (bytes == 0 || bytes >= rest_.bytes) return take_with_pages(bytes);
    const Span taken{rest_.offset, bytes};
    rest_ = {rest_.offset + bytes, rest_.bytes - bytes};
    ++users_[taken.offset / kPageBytes];
    return taken;
  }
  void release(Span span);

  // Whole pages, with neighbours joined.
  std::vector<Span> in_use() const;
  std::vector<Span> to_clear() const;
  void note_cleared(Span pages);

 private:
  static constexpr int32_t kToClear = -1;

  template <class Predicate>
  std::vector<Span> pages_where(Predicate holds) const;
  // For a span that ends or begins a page.
  std::optional<Span> take_with_pages(uint32_t bytes);
  void hold(Span span);

  // For each page, the number of spans in it, or kToClear.
  std::vector<int32_t> users_;
  // What is left of the last page that was begun. It counts as a user of that page.
  Span rest_;
  // No page below it is free.
  uint32_t first_free_ = 0;
};

}  // namespace gpuprof::stamps
