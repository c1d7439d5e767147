#include "probes/buffers/launch_queues.hpp"

#include <algorithm>

namespace gpuprof::stamps {

std::shared_ptr<LaunchQueues::ThreadQueue> LaunchQueues::open() {
  auto queue = std::make_shared<ThreadQueue>(*this);
  const std::lock_guard lock(lanes_mutex_);
  return queues_.emplace_back(std::move(queue));
}

std::optional<Ring::Span> LaunchQueues::reserve(Ring::Lease& page, uint32_t bytes) {
  const std::lock_guard lock(ring_mutex_);
  if (bytes > Ring::kPageBytes / 2) return ring_.take(bytes);
  ring_.renew(page);
  return page.take(bytes);
}

void LaunchQueues::release(std::span<const Ring::Span> spans) {
  const std::lock_guard lock(ring_mutex_);
  for (const Ring::Span span : spans) ring_.release(span);
}

std::vector<Ring::Span> LaunchQueues::pages_in_use() {
  const std::lock_guard lock(ring_mutex_);
  return ring_.in_use();
}

std::vector<Ring::Span> LaunchQueues::pages_to_clear() {
  const std::lock_guard lock(ring_mutex_);
  return ring_.to_clear();
}

void LaunchQueues::note_cleared(Ring::Span pages) {
  const std::lock_guard lock(ring_mutex_);
  ring_.note_cleared(pages);
}

void LaunchQueues::gather(std::vector<PendingLaunch>& launches, std::vector<Wait>& waits) {
  const std::lock_guard lock(lanes_mutex_);
  // Asked first, as a queue may be added to until it is closed.
  const auto closed = std::partition(queues_.begin(), queues_.end(), [](const auto& queue) {
    return !queue->is_closed_.load(std::memory_order_acquire);
  });
  for (const auto& queue : queues_) queue->waits_.drain([&](Wait wait) { waits.push_back(wait); });
  for (const auto& queue : queues_)
    queue->launches_.drain([&](PendingLaunch&& launch) { launches.push_back(std::move(launch)); });
  const std::lock_guard ring_lock(ring_mutex_);
  for (auto queue = closed; queue != queues_.end(); ++queue) ring_.end((*queue)->page_);
  queues_.erase(closed, queues_.end());
}

}  // namespace gpuprof::stamps
