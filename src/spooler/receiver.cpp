#include "spooler/receiver.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace gpuprof::spooler {
namespace {

bool leave_own_stack(std::span<const spool::Record> records, const spool::Thread& thread) {
  using enum spool::RecordKind;
  return std::ranges::any_of(
      records, [bottom = thread.stack_bottom, top = thread.stack_top](const spool::Record& record) {
        const spool::RecordKind kind = record.kind();
        if (record.detail - bottom < top - bottom) return kind == fiber_stack;
        return kind <= function_leave || kind == named_enter || kind == named_leave || kind == fiber_stack;
      });
}

}  // namespace

using channel::Address;
using channel::Admission;
using RingState = channel::Ring::State;

Receiver::Receiver(channel::Segment first)
    : first_(first),
      block_(*reinterpret_cast<channel::ProcessBlock*>(first.memory)),
      arenas_{{first, block_.arenas[0].begin}} {}

Receiver::~Receiver() {
  for (const Arena& arena : arenas_) arena.segment.detach();
}

bool Receiver::is_crowded() const {
  constexpr size_t kManyRings = 32;
  const std::vector<Ring*> all = all_rings();
  return block_.has_awaited_ring || all.size() > kManyRings || std::ranges::any_of(all, [](const Ring* ring) {
           return ring->shared.segments_filled - ring->shared.segments_drained >=
                  channel::Ring::kSegments - 1;
         });
}

void Receiver::attach_new_arenas() {
  for (; arenas_seen_ < std::min<size_t>(block_.arena_count, block_.arenas.size()); ++arenas_seen_) {
    channel::Arena& arena = block_.arenas[arenas_seen_];
    const channel::Segment segment = channel::Segment::attach(arena.segment);
    const bool is_its_own =
        segment.memory != nullptr && segment.creator == pid() && segment.bytes == arena.bytes;
    const std::lock_guard lock(mutex_);
    if (is_its_own) arenas_.push_back({segment, arena.begin});
    if (!is_its_own) segment.detach();
    arena.admission = is_its_own ? Admission::granted : Admission::refused;
    block_.progress.wake();
  }
}

void Receiver::take_new_rings() {
  constexpr size_t kMaxRings = 1U << 20U;
  attach_new_arenas();
  const Address newest = block_.newest_ring;
  const Address known = std::exchange(newest_ring_, newest);
  for (Address address = newest; address != known && rings_.size() < kMaxRings;) {
    auto* const ring = translate<channel::Ring>(address);
    const auto* const cursor = ring != nullptr ? translate<std::atomic<Address>>(ring->cursor) : nullptr;
    if (cursor == nullptr) return;
    const std::lock_guard lock(mutex_);
    rings_.emplace_back(new Ring{*ring, *cursor});
    address = ring->older_ring;
  }
}

void Receiver::take_messages(const Serve& serve) {
  const std::span queue(block_.messages);
  const uint64_t written = block_.messages_written;
  if (written == read_ || written - read_ > queue.size()) return;
  while (read_ < written) {
    const std::span piece = queue.subspan(read_ % queue.size());
    const size_t count = std::min<uint64_t>(piece.size(), written - read_);
    unparsed_.insert(unparsed_.end(), piece.begin(), piece.begin() + static_cast<ptrdiff_t>(count));
    read_ += count;
  }
  block_.messages_read = read_;

  std::span<const std::byte> rest = unparsed_;
  for (channel::MessageHeader header{}; rest.size() >= sizeof header;) {
    std::memcpy(&header, rest.data(), sizeof header);
    if (header.bytes > rest.size() - sizeof header) break;
    const std::span payload = rest.subspan(sizeof header, header.bytes);
    rest = rest.subspan(sizeof header + header.bytes);
    serve(header.kind, payload, read_ - rest.size());
  }
  unparsed_.erase(unparsed_.begin(), unparsed_.end() - static_cast<ptrdiff_t>(rest.size()));
  block_.messages_served = read_ - unparsed_.size();
  block_.progress.wake();
}

std::vector<Receiver::Ring*> Receiver::all_rings() const {
  const std::lock_guard lock(mutex_);
  std::vector<Ring*> all(rings_.size());
  std::ranges::transform(rings_, all.begin(), &std::unique_ptr<Ring>::get);
  return all;
}

std::vector<Receiver::Mark> Receiver::marks(Drain what) const {
  std::vector<Mark> found;
  for (Ring* const ring : all_rings()) {
    // The lock keeps it from passing to another thread meanwhile.
    const auto own = what == Drain::everything ? std::unique_lock(ring->mutex)
                                               : std::unique_lock(ring->mutex, std::try_to_lock);
    const RingState state = own ? ring->shared.state.load() : RingState::free;
    if (state == RingState::free) continue;
    Mark mark{ring, ring->shared.segments_filled, 0, state == RingState::closed};
    if (what == Drain::everything || mark.is_closed) {
      const Address end = ring->cursor.load(std::memory_order_acquire);
      const uint64_t open = ring->shared.segments[mark.segments % channel::Ring::kSegments];
      const uint64_t records = (end - channel::Ring::first_of(open)) / sizeof(spool::Record);
      // A cursor that lies elsewhere is on its way from one segment to the next.
      if (records <= channel::Ring::records_of(open) && mark.segments == ring->shared.segments_filled)
        mark.records = records;
    }
    if (mark.is_closed || mark.records > 0 || mark.segments != ring->shared.segments_drained)
      found.push_back(mark);
  }
  return found;
}

void Receiver::write_up_to(Ring& ring, size_t end, spool::Writer* spool) const {
  const uint64_t segment = ring.shared.segments[ring.shared.segments_drained % channel::Ring::kSegments];
  end = std::min(end, channel::Ring::records_of(segment));
  const auto* const records = translate<spool::Record>(channel::Ring::first_of(segment), end);
  if (spool == nullptr || records == nullptr || end <= ring.records_drained) return;
  if (!std::exchange(ring.is_announced, true)) spool->add(ring.shared.thread);
  const std::span fresh(records + ring.records_drained, records + end);
  if (!ring.has_fibers && (ring.has_fibers = leave_own_stack(fresh, ring.shared.thread)))
    spool->add(spool::FiberUse{ring.shared.thread.index});
  spool->write_records(ring.shared.thread.index, fresh);
  ring.records_drained = end;
}

// Segments are numbered on from one thread of a ring to the next, so a mark that is out of date lies behind.
void Receiver::drain(const Mark& mark, spool::Writer* spool, bool waits) {
  Ring& ring = *mark.ring;
  const auto lock = waits ? std::unique_lock(ring.mutex) : std::unique_lock(ring.mutex, std::try_to_lock);
  std::atomic<uint64_t>& drained = ring.shared.segments_drained;
  if (!lock || mark.segments - drained > channel::Ring::kSegments) return;
  while (drained < mark.segments) {
    write_up_to(ring, SIZE_MAX, spool);
    ring.records_drained = 0;
    ++drained;
    block_.progress.wake();
  }
  write_up_to(ring, mark.records, spool);
  if (!mark.is_closed || ring.shared.state != RingState::closed) return;
  ring.records_drained = 0;
  ring.is_announced = ring.has_fibers = false;
  ring.shared.segments_filled = ++drained;
  ring.shared.state = RingState::free;
  block_.progress.wake();
}

void Receiver::end_quick_skips() const {
  for (const Ring* const ring : all_rings()) {
    if (auto* const skips = translate<std::atomic<int64_t>>(ring->shared.quick_skips)) *skips = -1;
  }
}

void Receiver::drain_held_back(spool::Writer& spool) const {
  for (const Ring* const ring : all_rings()) {
    std::vector<spool::Record> run;
    ring->shared.run.for_each_record(ring->shared.run.size,
                                     [&](const spool::Record& record) { run.push_back(record); });
    if (const uint64_t time = ring->shared.team_joined; time != 0 && ring->shared.state == RingState::filling)
      run.push_back(
          {time, spool::Record::pack(spool::RecordKind::team_end, spool::TeamRecord::kOfWorker), 0});
    if (!run.empty()) spool.write_records(ring->shared.thread.index, run);
    const size_t count = std::min<size_t>(ring->shared.deferred_count, UINT32_MAX);
    const auto* const records = translate<spool::Record>(ring->shared.deferred, count);
    for (size_t first = 0; records != nullptr && first < count; first += channel::Ring::kLargeSegment)
      spool.write_records(ring->shared.thread.index,
                          {records + first, std::min(count - first, channel::Ring::kLargeSegment)});
  }
}

}  // namespace gpuprof::spooler
