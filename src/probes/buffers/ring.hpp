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

  // A page that is given out with no word to the ring. Its spans are released as any other.
  class Lease {
   public:
    std::optional<Span> take(uint32_t bytes) {
      bytes = aligned(bytes);
      if (bytes == 0 || bytes > rest_.bytes) return {};
      const Span taken{rest_.offset, bytes};
      rest_ = {rest_.offset + bytes, rest_.bytes - bytes};
      --spare_users_;
      return taken;
    }

   private:
    friend Ring;

    uint32_t page_ = 0;
    Span rest_;
    // The page is counted ahead as having all the users that it can have, and the lease as one more.
    int32_t spare_users_ = 0;
  };

  explicit Ring(uint32_t bytes) : users_(bytes / kPageBytes) {}

  // Empty if there is no room.
  std::optional<Span> take(uint32_t bytes);
  // Ends the lease and begins another, which has nothing to give if there is no room.
  void renew(Lease& lease);
  void end(Lease& lease);
  void release(Span span);

  // Whole pages, with neighbours joined.
  std::vector<Span> in_use() const;
  std::vector<Span> to_clear() const;
  void note_cleared(Span pages);

 private:
  static constexpr int32_t kToClear = -1;
  static constexpr uint32_t kAlignment = 16;

  static uint32_t aligned(uint32_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

  template <class Predicate>
  std::vector<Span> pages_where(Predicate holds) const;
  // The first of so many free pages in a row.
  std::optional<uint32_t> find_free(uint32_t pages);
  void hold(Span span);

  // For each page, the number of spans in it, or kToClear.
  std::vector<int32_t> users_;
  // What is left of the last page that was begun. It counts as a user of that page.
  Span rest_;
  // No page below it is free.
  uint32_t first_free_ = 0;
};

}  // namespace gpuprof::stamps
