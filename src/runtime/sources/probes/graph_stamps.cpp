#include "runtime/sources/probes/graph_stamps.hpp"

#include <utility>

namespace gpuprof::runtime {

std::optional<Ring::Span> GraphMemory::take(uint32_t bytes) {
  const std::lock_guard lock(mutex_);
  reclaim();
  std::optional<Ring::Span> span = free_.take(bytes);
  if (span) span->offset += Collector::kRingBytes;
  return span;
}

void GraphMemory::give_back(std::vector<Ring::Span> spans, std::unique_ptr<cuda::LastLaunch> launch) {
  const std::lock_guard lock(mutex_);
  ending_.emplace_back(std::move(spans), std::move(launch));
}

// Whoever takes a page clears it.
void GraphMemory::reclaim() {
  bool has_freed = false;
  for (size_t i = ending_.size(); i-- > 0;) {
    if (!ending_[i].second->destroy_if_ended()) continue;
    for (const Ring::Span span : ending_[i].first)
      free_.release({span.offset - Collector::kRingBytes, span.bytes});
    std::swap(ending_[i], ending_.back());
    ending_.pop_back();
    has_freed = true;
  }
  if (!has_freed) return;
  for (const Ring::Span pages : free_.to_clear()) free_.note_cleared(pages);
}

bool GraphHome::append(GraphSlots& graph, Slot slot) {
  for (uint32_t index = 0, start = 0;; start += pieces_[index++].bytes) {
    if (index == pieces_.size()) {
      // Each piece costs a launch, so a later one at least doubles the room.
      const auto piece =
          memory_.take(std::max({slot.bytes(), expected_bytes_ - std::min(start, expected_bytes_), start}));
      if (!piece) return false;
      if (!last_launch_) last_launch_ = std::make_unique<cuda::LastLaunch>();
      pieces_.push_back(*piece);
      has_old_stamps_ = true;
    }
    slot.offset = std::max(graph.bytes, start);
    if (slot.offset + slot.bytes() <= start + pieces_[index].bytes) break;
  }
  graph.bytes = slot.offset + slot.bytes();
  graph.slots.push_back(slot);
  return true;
}

uint64_t GraphHome::address_of(const Slot& slot) const {
  auto piece = pieces_.begin();
  uint32_t offset = slot.offset;
  for (; offset >= piece->bytes; ++piece) offset -= piece->bytes;
  return channel_.address() + piece->offset + offset;
}

void GraphHome::before_launch(void* stream, uint32_t stream_id, bool is_timed) {
  if (pieces_.empty()) return;
  last_launch_->follow(stream, stream_id);
  if (is_timed && has_old_stamps_) {
    for (const Ring::Span piece : pieces_) channel_.move(stream, piece.offset, {}, piece.bytes);
  }
  has_old_stamps_ = true;
}

void GraphHome::after_launch(void* stream, std::optional<Ring::Span> in_ring) {
  if (pieces_.empty()) return;
  uint32_t moved = 0;
  for (auto piece = pieces_.begin(); in_ring && moved < in_ring->bytes; moved += piece++->bytes)
    channel_.move(stream, piece->offset, in_ring->offset + moved,
                  std::min(piece->bytes, in_ring->bytes - moved));
  has_old_stamps_ = !in_ring;
  last_launch_->mark_end(stream);
}

void GraphHome::give_up() {
  if (!pieces_.empty()) memory_.give_back(std::exchange(pieces_, {}), std::move(last_launch_));
}

}  // namespace gpuprof::runtime
