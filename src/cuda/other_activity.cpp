#include "cuda/other_activity.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <utility>

#include "cuda/activity.hpp"
#include "cuda/activity_records.hpp"
#include "cuda/record_times.hpp"

namespace gpuprof::cuda {
namespace {

constexpr size_t kMaxWindows = 1024;

CUpti_ActivityKind window_kind(CUpti_ActivityKind kind) {
  return is_kernel_kind(kind) ? CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL : kind;
}

// It holds when the 32 bits wrap round.
bool is_earlier(uint32_t first, uint32_t second) { return static_cast<int32_t>(first - second) < 0; }

}  // namespace

OtherActivity& other_activity() {
  static auto* shared = new OtherActivity;
  return *shared;
}

bool OtherActivity::Window::holds(uint32_t correlation) const {
  if (correlation == 0) return !is_flushed;
  return first && !is_earlier(correlation, *first) && (!end || is_earlier(correlation, *end));
}

void OtherActivity::set_callbacks(CUpti_BuffersCallbackRequestFunc request,
                                  CUpti_BuffersCallbackCompleteFunc complete) {
  complete_ = complete;
  request_ = request;
  awaits_call_ = true;
}

void OtherActivity::set_clock(CUpti_TimestampCallbackFunc clock) {
  clock_ = clock;
  const ClockReadings readings = read_clocks();
  const std::lock_guard lock(windows_mutex_);
  first_readings_ = readings;
}

// CUPTI's own clock is CLOCK_REALTIME.
uint64_t OtherActivity::now() const {
  if (const CUpti_TimestampCallbackFunc clock = clock_) return clock();
  return time_of_day();
}

// The thread may be held up between two readings, so the closest of several pairs is taken.
OtherActivity::ClockReadings OtherActivity::read_clocks() const {
  ClockReadings best;
  uint64_t shortest = UINT64_MAX;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const uint64_t before = activity_ticks();
    const uint64_t theirs = now();
    const uint64_t length = activity_ticks() - before;
    if (length < shortest) best = {before + length / 2, theirs};
    shortest = std::min(shortest, length);
  }
  return best;
}

void OtherActivity::enable(CUpti_ActivityKind kind) {
  const ClockReadings readings = read_clocks();
  if (is_kernel_kind(kind)) wants_serial_kernels_ = kind == CUPTI_ACTIVITY_KIND_KERNEL;
  {
    const std::lock_guard lock(windows_mutex_);
    if (first_readings_.ours == 0) first_readings_ = readings;
    std::deque<Window>& windows = windows_[window_kind(kind)];
    if (windows.empty() || windows.back().is_closed) windows.emplace_back();
    if (windows.size() > kMaxWindows) windows.pop_front();
  }
  awaits_call_ = true;
  if (!is_listening(Role::tracer)) begin_with(0);
}

void OtherActivity::disable(CUpti_ActivityKind kind) {
  const std::lock_guard lock(windows_mutex_);
  std::deque<Window>& windows = windows_[window_kind(kind)];
  if (!windows.empty()) windows.back().is_closed = true;
  awaits_call_ = true;
}

// A client may take it that there is nothing to flush while CUPTI has none of its buffers, so one is asked
// for as early as CUPTI would.
void OtherActivity::begin_with(uint32_t correlation) {
  bool is_enabled = false;
  {
    const std::lock_guard lock(windows_mutex_);
    awaits_call_ = false;
    for (auto& [kind, windows] : windows_) {
      for (auto window = windows.rbegin(); window != windows.rend() && !window->end; ++window) {
        if (!window->first) window->first = correlation;
        if (window->is_closed) window->end = correlation;
        is_enabled |= !window->is_closed;
      }
    }
  }
  if (!is_enabled) return;
  const std::unique_lock lock(buffer_mutex_, std::try_to_lock);
  if (!lock) awaits_call_ = true;
  if (lock && buffer_.empty()) request_buffer();
}

// CUPTI makes records of the other kinds only because this client asked.
bool OtherActivity::is_wanted(const CUpti_Activity& record) {
  if (!is_translated(record.kind)) return true;
  const uint32_t correlation = is_listening(Role::tracer) ? correlation_of(record) : 0;
  const std::lock_guard lock(windows_mutex_);
  const auto found = windows_.find(window_kind(record.kind));
  return found != windows_.end() &&
         std::any_of(found->second.rbegin(), found->second.rend(),
                     [&](const Window& window) { return window.holds(correlation); });
}

void OtherActivity::offer(std::span<const uint8_t> record) {
  const auto& head = *reinterpret_cast<const CUpti_Activity*>(record.data());
  if (!has_callbacks() || is_tools_own(head) || !is_wanted(head)) return;
  const std::lock_guard lock(buffer_mutex_);
  if (used_ > 0 && (used_ + record.size() > buffer_.size() || records_left_ == 0)) complete_buffer();
  if (buffer_.empty()) request_buffer();
  // The client has refused to take more.
  if (used_ + record.size() > buffer_.size()) return;
  const std::span<uint8_t> copy = buffer_.subspan(used_, record.size());
  std::ranges::copy(record, copy.begin());
  convert_times(copy, head.kind);
  if (head.kind == CUPTI_ACTIVITY_KIND_KERNEL || head.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    reinterpret_cast<CUpti_Activity*>(copy.data())->kind =
        wants_serial_kernels_ ? CUPTI_ACTIVITY_KIND_KERNEL : CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  }
  used_ += record.size();
  --records_left_;
}

void OtherActivity::convert_times(std::span<uint8_t> record, CUpti_ActivityKind kind) {
  const ClockReadings readings = read_clocks();
  const std::lock_guard lock(windows_mutex_);
  const auto since = [](uint64_t from, uint64_t to) {
    return static_cast<double>(static_cast<int64_t>(to - from));
  };
  const double rate =
      since(first_readings_.theirs, readings.theirs) / since(first_readings_.ours, readings.ours);
  for (const size_t offset : time_offsets_of(kind)) {
    uint64_t time = 0;
    if (offset + sizeof time > record.size()) continue;
    std::memcpy(&time, &record[offset], sizeof time);
    if (time == CUPTI_TIMESTAMP_UNKNOWN) continue;
    time = readings.theirs + std::llround(since(readings.ours, time) * rate);
    std::memcpy(&record[offset], &time, sizeof time);
  }
}

void OtherActivity::request_buffer() {
  const CUpti_BuffersCallbackRequestFunc request = request_;
  if (request == nullptr) return;
  uint8_t* buffer = nullptr;
  size_t size = 0;
  size_t max_records = 0;
  request(&buffer, &size, &max_records);
  buffer_ = {buffer, buffer != nullptr ? size : 0};
  records_left_ = max_records != 0 ? max_records : SIZE_MAX;
}

void OtherActivity::complete_buffer() {
  const std::span<uint8_t> buffer = std::exchange(buffer_, {});
  const size_t used = std::exchange(used_, 0);
  awaits_call_ = true;
  if (const CUpti_BuffersCallbackCompleteFunc complete = complete_; complete != nullptr && !buffer.empty())
    complete(nullptr, 0, buffer.data(), buffer.size(), used);
}

void OtherActivity::hand_over() {
  {
    const std::lock_guard lock(buffer_mutex_);
    complete_buffer();
  }
  const std::lock_guard lock(windows_mutex_);
  for (auto& [kind, windows] : windows_) {
    for (Window& window : windows) window.is_flushed = window.is_closed;
  }
}

void OtherActivity::reset() {
  hand_over();
  request_ = nullptr;
  clock_ = nullptr;
  const std::lock_guard lock(windows_mutex_);
  windows_.clear();
  first_readings_ = {};
}

}  // namespace gpuprof::cuda
