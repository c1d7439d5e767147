#include "decode/live_spool.hpp"

#include <filesystem>
#include <utility>

#include "common/overloaded.hpp"
#include "spool/format.hpp"

namespace gpuprof::decode {
namespace {

// Together about 35 MB.
constexpr size_t kMaxHeldRecords = 500'000;
constexpr size_t kMaxHeldItems = 150'000;
// A program that starts a thread for each step must not make its profile grow.
constexpr size_t kMaxOwnLocations = 256;
// Threads are drained four times a second, and ticks pass one to five times a nanosecond.
constexpr uint64_t kDelayTicks = 4'000'000'000;

}  // namespace

void LiveSpool::add(spool::Packet& packet) {
  ProcessInfo& info = process_.info;
  if (!info.keep(packet)) return hold(packet);
  if (!std::holds_alternative<spool::ClockSample>(packet)) return add_definitions();
  std::vector<spool::ClockSample>& samples = info.clock_samples;
  if (samples.size() > 2) samples.erase(samples.begin() + 1, samples.end() - 1);
  process_.clock = ClockMap(samples);
}

void LiveSpool::add_definitions() {
  ProcessInfo& info = process_.info;
  for (spool::Module& module : std::exchange(info.modules, {})) {
    if (!module.copy.empty())
      module.copy =
          std::filesystem::path(info.run_folder) / spool::kFolderName / spool::kModulesName / module.copy;
    process_.symboliser.add(module);
    for (auto& [index, each] : threads_) each.decoder->forget_addresses();
  }
  for (const spool::KernelStub& stub : std::exchange(info.kernel_stubs, {})) process_.symboliser.add(stub);
  process_.define_communicators();
  if (info.rank) process_.layout.mpi_rank = info.rank->rank;
}

void LiveSpool::hold(const spool::Packet& packet) {
  std::visit(
      Overloaded{
          [&](const events::GpuWork& work) {
            if (!tally_.admits(work)) return launches_.note_untimed(work);
            latest_work_ticks_ = std::max(latest_work_ticks_, work.start);
            launches_.expect(work);
            held_.emplace_hint(held_.end(), work.has_valid_times() ? work.start : latest_work_ticks_, work);
          },
          [&](const events::KernelCounts& counts) { launches_.expect(counts); },
          [&](const events::TrackSample& sample) {
            for (size_t i = 0; i < sample.readings.size(); ++i)
              held_.emplace(sample.ticks, TrackDecoder::Reading{sample.device, sample.readings.metrics[i],
                                                                sample.ticks, sample.readings.values[i]});
          },
          [&](const events::ThreadBlocks& blocks) { held_.emplace(blocks.first_ticks, blocks); },
          [&]<class Item>(const Item& item) {
            if constexpr (std::is_convertible_v<Item, Timed>) held_.emplace(item.ticks, item);
          }},
      packet);
}

void LiveSpool::add(uint32_t thread_index, std::span<const spool::Record> records) {
  if (records.empty()) return;
  std::deque<spool::Record>& held = records_[thread_index];
  if (held.empty()) waiting_.emplace(records.front().time, thread_index);
  held.insert(held.end(), records.begin(), records.end());
  held_records_ += records.size();
}

ThreadDecoder& LiveSpool::thread(uint32_t index) {
  const auto [entry, is_new] = threads_.try_emplace(index);
  auto& [place, decoder] = entry->second;
  if (!is_new) return *decoder;
  if (spare_places_.empty()) {
    events::LocationLayout& location = process_.layout.locations[process_.layout.add_location({})];
    spare_places_.push_back({&location, process_.sink.open(location)});
    ++thread_places_;
  }
  place = std::move(spare_places_.back());
  spare_places_.pop_back();
  decoder = std::make_unique<ThreadDecoder>(process_, process_.info.thread(index), place.location->id,
                                            *place.output, launches_, fibers_,
                                            [this](const RangeEdge& edge) { decode(edge); });
  return *decoder;
}

void LiveSpool::end_thread(uint32_t index, uint64_t time) {
  const auto ended = threads_.extract(index);
  auto& [place, decoder] = ended.mapped();
  const bool is_shared = thread_places_ > kMaxOwnLocations && decoder->has_ended();
  place.location->name = decoder->finish(time, tally_);
  process_.info.threads.erase(index);
  process_.info.threads_with_fibers.erase(index);
  if (!is_shared) return;
  place.location->name = "Short-lived threads";
  spare_places_.push_back(std::move(place));
}

void LiveSpool::catch_up() {
  const bool uses_gpu = !process_.info.gpus.empty();
  decode_until(events::elapsed(kDelayTicks, uses_gpu ? latest_work_ticks_ : process_.info.last_ticks()));
}

void LiveSpool::decode_until(uint64_t ticks) {
  const auto first_of = [](const auto& queue) { return queue.empty() ? UINT64_MAX : queue.begin()->first; };
  const auto is_due = [&](uint64_t time) {
    return time < ticks || held_records_ > kMaxHeldRecords || held_.size() > kMaxHeldItems;
  };
  uint64_t reached = 0;
  while ((!waiting_.empty() || !held_.empty()) && is_due(std::min(first_of(waiting_), first_of(held_)))) {
    // The main thread's location comes first.
    thread(0);
    if (waiting_.empty() || first_of(held_) < first_of(waiting_)) {
      const auto next = held_.extract(held_.begin());
      decode(next.mapped(), reached = next.key());
      continue;
    }
    auto entry = waiting_.extract(waiting_.begin());
    std::deque<spool::Record>& records = records_.at(entry.mapped());
    const uint32_t index = entry.mapped() & ~spool::kSamplesOfThread;
    const bool are_samples = index != entry.mapped();
    // The last of a thread's samples may follow its end.
    if (are_samples && !threads_.contains(index) && records.front().subject() != spool::Sample::kBegins) {
      held_records_ -= records.size();
      records_.erase(entry.mapped());
      continue;
    }
    ThreadDecoder& decoder = thread(index);
    for (const uint64_t turn_ends = std::min(first_of(waiting_), first_of(held_));
         !records.empty() && records.front().time <= turn_ends && is_due(records.front().time);
         records.pop_front(), --held_records_) {
      const spool::Record& record = records.front();
      const uint64_t time = process_.clock.nanoseconds(reached = record.time);
      launches_.advance_to(time);
      are_samples     ? decoder.decode_sample(record, time)
      : paused_since_ ? decoder.decode_in_pause(record, *paused_since_, time)
                      : decoder.decode(record, time);
    }
    if (records.empty()) {
      records_.erase(entry.mapped());
      if (decoder.has_ended()) end_thread(index, process_.clock.nanoseconds(reached));
      continue;
    }
    entry.key() = records.front().time;
    waiting_.insert(std::move(entry));
  }
  launches_.give_up_launches_before(events::elapsed(kDelayTicks, reached));
}

void LiveSpool::decode(const RangeEdge& edge) {
  if (const auto placed = ranges_.place(edge)) ranges_.decode(*placed);
}

void LiveSpool::decode(const Timed& item, uint64_t ticks) {
  const uint64_t time = process_.clock.nanoseconds(ticks);
  launches_.advance_to(time);
  std::visit(Overloaded{[&](const events::GpuWork& work) { launches_.start(work); },
                        [&](const spool::RangeEdge& edge) {
                          decode(RangeEdge{time, 0, edge.range, edge.begins,
                                           edge.begins ? regions_.label(edge.label).id : 0});
                        },
                        [&](const spool::Pause& pause) {
                          const auto since = std::exchange(paused_since_, std::nullopt);
                          if (pause.begins) paused_since_ = since.value_or(time);
                          if (pause.begins || !since) return;
                          for (auto& [index, each] : threads_) each.decoder->pass_pause(*since, time);
                        },
                        [&](const events::ThreadBlocks& blocks) {
                          for (size_t i = 0; i < blocks.size(); ++i) tracks_.decode(blocks[i]);
                        },
                        [&](const auto& other) { tracks_.decode(other); }},
             item);
}

Remarks LiveSpool::finish() {
  ProcessInfo& info = process_.info;
  thread(0);
  decode_until(UINT64_MAX);
  launches_.give_up_launches_before(UINT64_MAX);
  decode(spool::Pause{info.last_ticks(), false}, info.last_ticks());
  launches_.finish();
  const uint64_t end = process_.clock.nanoseconds(info.last_ticks());
  while (!threads_.empty()) end_thread(threads_.begin()->first, end);
  while (const auto placed = ranges_.end_any(end)) ranges_.decode(*placed);
  tracks_.decode_source_lines();
  // These come of a full spool, and what is decoded here has not missed them.
  std::erase_if(info.losses, [](const auto& loss) { return loss.first.starts_with(spool::kEarlyEnd); });
  // The profile's process says by itself that it was cut short.
  const bool is_cut_short = info.is_cut_short();
  info.exit.emplace();
  Remarks remarks = process_.finish(tally_);
  if (is_cut_short) process_.layout.metadata[events::kCutShortProperty] = "yes";
  return remarks;
}

}  // namespace gpuprof::decode
