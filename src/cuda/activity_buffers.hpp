#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <list>
#include <mutex>
#include <span>
#include <vector>

namespace gpuprof::cuda {

// Zeroed buffers for CUPTI's records.
//
// While the GPU is never idle, CUPTI gives up only full buffers. So that a killed program loses little, one
// holds about a tenth of a second. They are used again, which spares the launching thread the page faults.
class ActivityBuffers {
 public:
  // A buffer that CUPTI has.
  struct Loan {
    std::span<uint8_t> buffer;
    // The work up to this record has been read already.
    void* last_read = nullptr;
  };

  // Empty if there is no memory.
  std::span<uint8_t> take() noexcept;
  // Each lives until it is given back.
  std::vector<Loan*> loans();
  // Null for the buffer of a client that came before us.
  Loan* loan_of(const uint8_t* buffer);
  void give_back(Loan& loan, size_t used) noexcept;
  // For when CUPTI has handed them to another client.
  void forget_loans();

 private:
  static constexpr size_t kSmallest = 16 << 10;
  static constexpr size_t kLargest = 4 << 20;
  static constexpr size_t kMaxSpares = 4;

  std::mutex mutex_;
  std::list<Loan> loans_;
  size_t bytes_ = kSmallest;
  // A flush ends a buffer early, which is no reason for a larger one.
  bool last_was_filled_ = true;
  std::chrono::steady_clock::time_point last_taken_;
  // Each has `bytes_`.
  std::array<uint8_t*, kMaxSpares> spares_{};
  size_t spare_count_ = 0;
};

}  // namespace gpuprof::cuda
