#include "probes/buffers/lanes.hpp"

#include <algorithm>

namespace gpuprof::stamps {

std::shared_ptr<Lanes::Lane> Lanes::open() {
  auto lane = std::make_shared<Lane>(*this);
  const std::lock_guard lock(lanes_mutex_);
  return lanes_.emplace_back(std::move(lane));
}

std::optional<Ring::Span> Lanes::reserve(Ring::Lease& page, uint32_t bytes) {
  const std::lock_guard lock(ring_mutex_);
  if (bytes > Ring::kPageBytes / 2) return ring_.take(bytes);
  ring_.renew(page);
  return page.take(bytes);
}

void Lanes::release(std::span<const Ring::Span> spans) {
  const std::lock_guard lock(ring_mutex_);
  for (const Ring::Span span : spans) ring_.release(span);
}

std::vector<Ring::Span> Lanes::pages_in_use() {
  const std::lock_guard lock(ring_mutex_);
  return ring_.in_use();
}

std::vector<Ring::Span> Lanes::pages_to_clear() {
  const std::lock_guard lock(ring_mutex_);
  return ring_.to_clear();
}

void Lanes::note_cleared(Ring::Span pages) {
  const std::lock_guard lock(ring_mutex_);
  ring_.note_cleared(pages);
}

void Lanes::gather(std::vector<PendingLaunch>& launches, std::vector<Wait>& waits) {
  const std::lock_guard lock(lanes_mutex_);
  // Asked first, as a lane may be added to until it is closed.
  const auto closed = std::partition(lanes_.begin(), lanes_.end(), [](const auto& lane) {
    return !lane->is_closed_.load(std::memory_order_acquire);
  });
  for (const auto& lane : lanes_) lane->waits_.drain([&](Wait wait) { waits.push_back(wait); });
  for (const auto& lane : lanes_)
    lane->launches_.drain([&](PendingLaunch&& launch) { launches.push_back(std::move(launch)); });
  const std::lock_guard ring_lock(ring_mutex_);
  for (auto lane = closed; lane != lanes_.end(); ++lane) ring_.end((*lane)->page_);
  lanes_.erase(closed, lanes_.end());
}

}  // namespace gpuprof::stamps
