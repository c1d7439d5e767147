// The activity records of another CUPTI client. CUPTI fills our buffers, and what that client asked for is
// copied into its own, with times on its clock.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "cuda/vendor.hpp"

namespace gpuprof::cuda {

class OtherActivity {
 public:
  void set_callbacks(CUpti_BuffersCallbackRequestFunc request, CUpti_BuffersCallbackCompleteFunc complete);
  void set_clock(CUpti_TimestampCallbackFunc clock);
  void enable(CUpti_ActivityKind kind);
  void disable(CUpti_ActivityKind kind);
  // Completes the buffer that is being filled.
  void hand_over();
  // As cuptiFinalize.
  void reset();

  bool has_callbacks() const { return request_.load(std::memory_order_relaxed) != nullptr; }
  uint64_t now() const;

  // For every CUDA call of the program's, as it is entered.
  void note_call(uint32_t correlation) {
    if (awaits_call_.load(std::memory_order_relaxed)) begin_with(correlation);
  }
  // For every record that CUPTI completes.
  void offer(std::span<const uint8_t> record);

 private:
  // The calls during which a kind was enabled. Each end is the id of the first call after the change, and so
  // is not known at once.
  struct Window {
    std::optional<uint32_t> first{};
    std::optional<uint32_t> end{};
    bool is_closed = false;
    // The client has flushed since it was closed.
    bool is_flushed = false;

    bool holds(uint32_t correlation) const;
  };

  struct ClockReadings {
    uint64_t ours = 0;
    uint64_t theirs = 0;
  };

  void begin_with(uint32_t correlation);
  bool is_wanted(const CUpti_Activity& record);
  void request_buffer();
  void complete_buffer();
  void convert_times(std::span<uint8_t> record, CUpti_ActivityKind kind);
  ClockReadings read_clocks() const;

  std::atomic<CUpti_BuffersCallbackRequestFunc> request_ = nullptr;
  std::atomic<CUpti_BuffersCallbackCompleteFunc> complete_ = nullptr;
  std::atomic<CUpti_TimestampCallbackFunc> clock_ = nullptr;
  std::atomic<bool> awaits_call_ = false;
  std::atomic<bool> wants_serial_kernels_ = false;

  // Never held while the client is called, which may hold a lock of its own when it calls us.
  std::mutex windows_mutex_;
  std::map<CUpti_ActivityKind, std::deque<Window>> windows_;
  ClockReadings first_readings_;

  std::recursive_mutex buffer_mutex_;
  std::span<uint8_t> buffer_;
  size_t used_ = 0;
  size_t records_left_ = 0;
};

OtherActivity& other_activity();

}  // namespace gpuprof::cuda
