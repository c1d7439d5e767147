#include "runtime/probes/graph_home.hpp"

#include <utility>

namespace gpuprof::runtime {
namespace {

// Each piece costs a launch, so they grow fast.
constexpr uint32_t kFirstPieceBytes = 2048;
constexpr uint32_t kPieceGrowth = 4;

}  // namespace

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
  const size_t ended = std::erase_if(ending_, [&](const auto& graph) {
    if (!graph.second->destroy_if_ended()) return false;
    for (const Ring::Span span : graph.first)
      free_.release({span.offset - Collector::kRingBytes, span.bytes});
    return true;
  });
  if (ended == 0) return;
  for (const Ring::Span pages : free_.to_clear()) free_.note_cleared(pages);
}

bool GraphHome::append(GraphSlots& graph, Slot slot) {
  for (uint32_t index = 0, start = 0;; start += pieces_[index++].bytes) {
    if (index == pieces_.size()) {
      const auto piece =
          memory_.take(pieces_.empty() ? kFirstPieceBytes : kPieceGrowth * pieces_.back().bytes);
      if (!piece) return false;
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
  last_launch_->follow(stream, stream_id);
  if (is_timed && has_old_stamps_) {
    for (const Ring::Span piece : pieces_) channel_.move(stream, piece.offset, {}, piece.bytes);
  }
  has_old_stamps_ = true;
}

void GraphHome::after_launch(void* stream, std::optional<Ring::Span> in_ring) {
  uint32_t moved = 0;
  for (auto piece = pieces_.begin(); in_ring && moved < in_ring->bytes; moved += piece++->bytes)
    channel_.move(stream, piece->offset, in_ring->offset + moved,
                  std::min(piece->bytes, in_ring->bytes - moved));
  has_old_stamps_ = !in_ring;
  last_launch_->mark_end(stream);
}

void GraphHome::give_up() { memory_.give_back(std::exchange(pieces_, {}), std::move(last_launch_)); }

}  // namespace gpuprof::runtime
