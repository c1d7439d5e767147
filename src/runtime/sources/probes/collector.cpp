#include "runtime/sources/probes/collector.hpp"

#include <cstring>
#include <utility>

#include "channel/clock.hpp"
#include "runtime/core/per_thread.hpp"

namespace gpuprof::runtime {
namespace {

constexpr int kMaxAttempts = 50;
constexpr size_t kBlocksPerPacket = 8192;
// A collection takes the driver's locks from the program, so it waits for one of these.
constexpr auto kLongestPause = std::chrono::milliseconds(100);
constexpr uint32_t kUrgentBytes = Collector::kRingBytes / 16;

using events::is_earlier_call;

// Those of one thread, which has few.
class OpenLanes {
 public:
  ~OpenLanes() {
    for (const auto& [queues, queue] : open_) queue->close();
  }

  ThreadQueue& in(stamps::LaunchQueues& wanted) {
    for (const auto& [queues, queue] : open_) {
      if (queues == &wanted) [[likely]]
        return *queue;
    }
    return open(wanted);
  }

 private:
  [[gnu::cold, gnu::noinline]] ThreadQueue& open(stamps::LaunchQueues& queues) {
    return *open_.emplace(open_.begin(), &queues, queues.open())->second;
  }

  // The newest first.
  std::vector<std::pair<const stamps::LaunchQueues*, std::shared_ptr<ThreadQueue>>> open_;
};

}  // namespace

Collector::Collector(channel::Sender& spool, const events::GpuContext& context, spool::ClockSample epoch)
    : spool_(spool), context_(context), epoch_(epoch), channel_(kRingBytes + kGraphBytes) {
  read_clock(kMaxAttempts);
}

ThreadQueue& Collector::lane_of_this_thread() { return per_thread<OpenLanes>().in(queues_); }

void Collector::gather() {
  new_waits_.clear();
  queues_.gather(pending_, new_waits_);
  for (const auto [scope, call] : new_waits_) {
    uint32_t& latest = waits_.try_emplace(scope, call).first->second;
    if (is_earlier_call(latest, call)) latest = call;
  }
}

// A reading is good if its doubt is below 2 us, or below what the clocks may have drifted since the last one.
// Another is taken only where there would be none at all.
void Collector::read_clock(int attempts) {
  constexpr int kTimePerDrift = 100'000;
  const auto drift = clock_.is_set() ? (std::chrono::steady_clock::now() - clock_read_at_) / kTimePerDrift
                                     : std::chrono::nanoseconds();
  std::optional<cuda::SideChannel::ClockReading> best;
  const auto is_good = [&] { return best && best->doubt < std::chrono::microseconds(2) + drift; };
  for (int attempt = 0; attempt < attempts && !is_good(); ++attempt) {
    const auto reading = channel_.read_clock(channel::ticks);
    if (reading && (!best || reading->doubt < best->doubt)) best = reading;
  }
  if (!best || (!is_good() && clock_.is_set())) return;
  clock_read_at_ = std::chrono::steady_clock::now();
  const spool::ClockSample now = channel::sample_clock();
  clock_.add_reading(best->gpu_nanoseconds, best->ticks,
                     static_cast<double>(now.ticks - epoch_.ticks) /
                         static_cast<double>(now.nanoseconds - epoch_.nanoseconds));
}

bool Collector::is_due() {
  uint32_t bytes = 0;
  for (const Ring::Span pages : queues_.pages_in_use()) bytes += pages.bytes;
  return bytes >= kUrgentBytes || std::chrono::steady_clock::now() - collected_at_ >= kLongestPause;
}

void Collector::collect(bool is_last) {
  collected_at_ = std::chrono::steady_clock::now();
  read_ended_launches(is_last);
  for (const Ring::Span pages : queues_.pages_to_clear()) {
    channel_.clear(pages.offset, pages.bytes);
    queues_.note_cleared(pages);
  }
}

void Collector::read_ended_launches(bool is_last) {
  gather();
  if (pending_.empty()) return waits_.clear();

  const std::vector<Ring::Span> pages = queues_.pages_in_use();
  copy_.resize(std::max<size_t>(copy_.size(), pages.back().offset + pages.back().bytes));
  for (const Ring::Span span : pages)
    channel_.read(span.offset, std::span(copy_).subspan(span.offset, span.bytes));

  // A copy is not of one moment, so only a start that an earlier copy showed proves an end in this one.
  const auto earlier_starts = std::exchange(latest_starts_, {});
  ended_.clear();
  std::erase_if(pending_, [&](const PendingLaunch& launch) {
    const uint64_t start = start_of(launch);
    if (Start& latest = latest_starts_[launch.stream]; !launch.may_start_early && start > latest.nanoseconds)
      latest = {start, launch.correlation};
    const auto next = earlier_starts.find(launch.stream);
    // Another thread's kernel may come between a graph and the move of its stamps.
    const bool was_overtaken =
        start != 0 && next != earlier_starts.end() && start < next->second.nanoseconds &&
        next->second.correlation != launch.correlation &&
        !(launch.graph && is_earlier_call(next->second.correlation, launch.first_later_call));
    if (!was_overtaken && !was_waited_for(launch)) return false;
    ended_.push_back(launch);
    return true;
  });
  if (ended_.empty()) return;

  read_clock(clock_.is_set() && !is_last ? 1 : kMaxAttempts);
  if (!clock_.is_set()) return void(pending_.insert(pending_.begin(), ended_.begin(), ended_.end()));
  waits_.clear();
  read_spans_.clear();
  for (const PendingLaunch& launch : ended_) {
    emit(launch);
    read_spans_.push_back(launch.span);
    if (launch.blocks.bytes > 0) read_spans_.push_back(launch.blocks);
  }
  queues_.release(read_spans_);
}

uint64_t Collector::abandon() {
  gather();
  return std::exchange(pending_, {}).size();
}

uint64_t Collector::start_of(const PendingLaunch& launch) const {
  uint64_t first = 0;
  for (const Slot& slot : launch.slots()) {
    const uint64_t start = slot.start(stamps_in(launch.span));
    if (start != 0 && (first == 0 || start < first)) first = start;
  }
  return first;
}

bool Collector::was_waited_for(const PendingLaunch& launch) const {
  return std::ranges::any_of(
      std::array{spool::Record::stream_scope(launch.stream), spool::Record::context_scope(context_.id)},
      [&](uint64_t scope) {
        const auto wait = waits_.find(scope);
        return wait != waits_.end() && !is_earlier_call(wait->second, launch.first_later_call);
      });
}

void Collector::emit(const PendingLaunch& launch) {
  uint64_t missing = launch.graph ? launch.graph->kernels : 1;
  for (const Slot& slot : launch.slots()) {
    const uint64_t start = slot.start(stamps_in(launch.span));
    const uint64_t end = slot.end(stamps_in(launch.span));
    if (start == 0 || end == 0) continue;
    missing -= missing > 0 ? 1 : 0;
    spool_.add(events::GpuWork{.device = context_.device,
                               .context = context_.id,
                               .stream = launch.stream,
                               .correlation = launch.correlation,
                               .start = clock_.ticks_at(start),
                               .end = clock_.ticks_at(std::max(start, end)),
                               .name = slot.name,
                               .grid = slot.grid,
                               .block = slot.block,
                               .static_shared_bytes = slot.static_shared_bytes,
                               .dynamic_shared_bytes = slot.dynamic_shared_bytes,
                               .registers = slot.registers});
  }
  if (missing > 0) {
    spool_.add(spool::Loss{launch.graph ? "kernels of graphs that ran without probes or were disabled"
                                        : "kernels that left no stamps",
                           missing});
  }
  if (launch.blocks.bytes > 0) emit_blocks(launch);
}

void Collector::emit_blocks(const PendingLaunch& launch) {
  std::vector<events::BlockStamp> stamps(launch.kernel.grid.volume());
  std::memcpy(static_cast<void*>(stamps.data()), stamps_in(launch.blocks).data(),
              std::span(stamps).size_bytes());
  std::vector<uint32_t> order;
  for (uint32_t block = 0; block < stamps.size(); ++block) {
    if (stamps[block].start != 0 && stamps[block].end != 0) order.push_back(block);
  }
  std::ranges::stable_sort(order, {}, [&](uint32_t block) { return stamps[block].start; });
  for (size_t first = 0; first < order.size(); first += kBlocksPerPacket) {
    events::ThreadBlocks packet{context_.device, launch.correlation, launch.kernel.name,
                                static_cast<uint32_t>(order.size()),
                                clock_.ticks_at(stamps[order.front()].start)};
    for (const uint32_t block :
         std::span(order).subspan(first, std::min(kBlocksPerPacket, order.size() - first))) {
      const events::BlockStamp& stamp = stamps[block];
      packet.indexes.push_back(block);
      packet.multiprocessors.push_back(stamp.multiprocessor);
      packet.starts.push_back(clock_.ticks_at(stamp.start) - packet.first_ticks);
      packet.ends.push_back(clock_.ticks_at(std::max(stamp.start, stamp.end)) - packet.first_ticks);
    }
    spool_.add(std::move(packet));
  }
}

}  // namespace gpuprof::runtime
