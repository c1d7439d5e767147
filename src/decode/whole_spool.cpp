#include "decode/whole_spool.hpp"

#include <utility>

#include "common/overloaded.hpp"
#include "common/parallel.hpp"
#include "common/progress.hpp"
#include "decode/clock_corrections.hpp"
#include "decode/launch_sorter.hpp"
#include "decode/spooled_thread.hpp"
#include "decode/stream_decoder.hpp"
#include "decode/track_decoder.hpp"

namespace gpuprof::decode {
namespace {

// Each holds about 7 MB of buffers.
constexpr size_t kMaxThreads = 16;
constexpr size_t kSorterBytes = size_t{4} << 20U;

// The items of all tracks of one kind, which are decoded a track at a time.
template <class Item>
class TrackSorter {
 public:
  explicit TrackSorter(const std::filesystem::path& scratch) : sorter_(scratch, kSorterBytes) {}

  void add(uint32_t track, uint64_t ticks, const Item& item) { sorter_.add({track, ticks, item}); }
  void decode(TrackDecoder& decoder) {
    for (sorter_.finish(); sorter_.front() != nullptr; decoder.close_tracks()) {
      for (const uint32_t track = sorter_.front()->track;
           sorter_.front() != nullptr && sorter_.front()->track == track; sorter_.pop())
        decoder.decode(sorter_.front()->item);
    }
  }

 private:
  struct Keyed {
    uint32_t track;
    uint64_t ticks;
    Item item;
    auto key() const { return std::pair(track, ticks); }
  };

  ExternalSorter<Keyed> sorter_;
};

class WholeSpool {
 public:
  WholeSpool(spool::Reader& spool, events::ProcessSink& sink, const std::filesystem::path& scratch)
      : spool_(spool), process_(sink), scratch_(scratch) {}

  Remarks decode() {
    read_packets();
    if (info_.rank_stage == spool::RankStage::left_out)
      return describe_absent_process(process_.sink, info_.process.host, {"left out by GPUPROF_RANKS", true});
    decode_threads();
    decode_streams();
    decode_ranges();
    decode_tracks();
    events::ProcessLayout& layout = process_.layout;
    layout.corrections = clock_corrections(info_.clock_offsets, process_.clock);
    correct_times(layout.corrections, layout);
    Remarks remarks = process_.finish(tally_);
    if (info_.clock_offsets.size() == 1 && info_.clock_offsets.front().error > 0)
      remarks.notes.push_back(
          {"the clock was compared with rank 0's only once, so its drift is not corrected"});
    return remarks;
  }

 private:
  void read_packets() {
    const Overloaded keep{
        [&](const events::GpuWork& work) { add_work(work); },
        [&](const events::KernelCounts& counts) {
          launches_.add_counts(counts);
          tally_.kernels_timed_by_replay += counts.nanoseconds > 0 ? 1 : 0;
        },
        [&](const events::MemoryChange& change) { memory_.add(change.context, change.ticks, change); },
        [&](const events::TrackSample& sample) {
          for (size_t i = 0; i < sample.readings.size(); ++i)
            readings_.add(
                sample.device, sample.ticks,
                {sample.device, sample.readings.metrics[i], sample.ticks, sample.readings.values[i]});
        },
        [&](const events::ThreadBlocks& blocks) {
          for (size_t i = 0; i < blocks.size(); ++i) blocks_.add(blocks.device, blocks[i].start, blocks[i]);
        },
        [&](const spool::Serialisation& change) { serialisations_.push_back(change); },
        [&](const spool::RangeEdge& edge) {
          nvtx_edges_.add({edge.ticks, 0, edge.range, edge.begins, edge.label});
        },
        [&](const spool::Pause& pause) { add_pause(pause); },
        [](const auto& /*kept*/) {}};
    spool_.read_packets([&](spool::Packet&& packet) {
      if (!info_.keep(packet)) std::visit(keep, std::as_const(packet));
    });
    info_.damage = spool_.damage();
    for (spool::Module& module : info_.modules) {
      if (!module.copy.empty()) module.copy = spool_.path().parent_path() / spool::kModulesName / module.copy;
      process_.symboliser.add(module);
    }
    for (const spool::KernelStub& stub : info_.kernel_stubs) process_.symboliser.add(stub);
    process_.clock = ClockMap(info_.clock_samples);
  }

  void add_work(const events::GpuWork& work) {
    if (!tally_.admits(work)) return launches_.add_untimed_work(work);
    launches_.add_work(work);
    waits_.add_work(work);
    Progress::advance(1);
  }

  void add_pause(const spool::Pause& pause) {
    const bool is_paused = !pauses_.empty() && pauses_.back().last == UINT64_MAX;
    if (pause.begins && !is_paused) pauses_.push_back({pause.ticks, UINT64_MAX});
    if (!pause.begins && is_paused) pauses_.back().last = std::max(pause.ticks, pauses_.back().first);
  }

  void decode_threads() {
    std::set<uint32_t> indexes = {0};
    for (const uint32_t index : spool_.threads()) indexes.insert(index & ~spool::kSamplesOfThread);
    for (const auto& [index, thread] : info_.threads) indexes.insert(index);
    std::vector<spool::Thread> threads;
    for (const uint32_t index : indexes) {
      process_.layout.add_location({});
      threads.push_back(info_.thread(index));
    }
    waits_.locate_streams(process_.streams);
    // First, as events know it by ProcessLayout::kThreadCommunicator.
    if (threads.size() > 1)
      process_.tables.communicators.id_of({.is_of_threads = true, .key = process_.layout.rank});
    process_.define_communicators();
    // The first group has all that run fibers.
    std::vector<std::vector<size_t>> groups(info_.threads_with_fibers.empty() ? 0 : 1);
    for (size_t i = 0; i < threads.size(); ++i)
      (info_.threads_with_fibers.contains(threads[i].index) ? groups.front() : groups.emplace_back())
          .push_back(i);
    for_each_in_parallel(groups.size(), kMaxThreads, [&](size_t i) { decode_together(threads, groups[i]); });
  }

  // In the order of time. A thread's buffers are held only from its first record to its last.
  void decode_together(std::span<const spool::Thread> threads, std::span<const size_t> group) {
    RegionStack::Fibers fibers;
    const SpooledThread::Sources sources{
        spool_, process_, launches_, waits_, pauses_, fibers, [this](const RangeEdge& edge) {
          const std::lock_guard lock(mutex_);
          range_edges_.add(edge);
        }};
    std::map<size_t, SpooledThread> open;
    std::set<std::pair<uint64_t, size_t>> due;
    for (const size_t i : group)
      due.emplace(group.size() > 1 ? SpooledThread::first_ticks(spool_, threads[i].index) : 0, i);
    while (!due.empty()) {
      const size_t next = due.extract(due.begin()).value().second;
      SpooledThread& thread =
          open.try_emplace(next, sources, threads[next], process_.layout.locations[next]).first->second;
      thread.decode_until(due.empty() ? UINT64_MAX : due.begin()->first);
      if (!thread.is_at_end()) due.emplace(thread.next_ticks(), next);
      if (thread.is_at_end() && thread.has_ended()) finish(open.extract(next).mapped());
    }
    for (auto& [place, thread] : open) finish(thread);
  }

  void finish(SpooledThread& thread) {
    const Tally own = thread.finish();
    const std::lock_guard lock(mutex_);
    tally_.repairs += own.repairs;
    tally_.splits += own.splits;
    tally_.samples += own.samples;
    tally_.incomplete_samples += own.incomplete_samples;
    tally_.launches_without_work += own.launches_without_work;
    tally_.unanswered_launches += own.unanswered_launches;
  }

  void decode_streams() {
    StreamDecoder decoder(process_, tally_, [](const StreamDecoder::Ending& ending) { ending.write(); });
    StreamDecoder::StreamKey stream;
    launches_.for_each_in_stream_order(
        [&](const events::GpuWork& work, const LaunchCall& launch, const events::KernelCounts& counts) {
          if (std::exchange(stream, StreamDecoder::stream_of(work)) != StreamDecoder::stream_of(work))
            decoder.close_streams();
          decoder.decode(work, launch, counts, decoder.place(work, launch, counts));
        });
    decoder.close_streams();
    // The far side of a peer copy may have no work of its own, and every location needs its file.
    for (events::LocationLayout& location : process_.layout.locations) {
      if (location.kind == events::LocationKind::stream && location.times.empty())
        process_.sink.open(location)->close();
    }
  }

  void decode_ranges() {
    HostRegions regions(process_);
    for (nvtx_edges_.finish(); nvtx_edges_.front() != nullptr; nvtx_edges_.pop()) {
      RangeEdge edge = *nvtx_edges_.front();
      edge.time = process_.clock.nanoseconds(edge.time);
      if (edge.begins) edge.region = regions.label(edge.region).id;
      range_edges_.add(edge);
    }
    RangeDecoder decoder(process_, tally_);
    ExternalSorter<RangeDecoder::Placed> by_row(scratch_, kSorterBytes);
    for (range_edges_.finish(); range_edges_.front() != nullptr; range_edges_.pop()) {
      if (const auto placed = decoder.place(*range_edges_.front())) by_row.add(*placed);
    }
    while (const auto end = decoder.end_any(process_.clock.nanoseconds(info_.last_ticks()))) by_row.add(*end);
    for (by_row.finish(); by_row.front() != nullptr; decoder.close_rows()) {
      for (const uint32_t row = by_row.front()->row; by_row.front() != nullptr && by_row.front()->row == row;
           by_row.pop())
        decoder.decode(*by_row.front());
    }
  }

  void decode_tracks() {
    TrackDecoder decoder(process_);
    memory_.decode(decoder);
    readings_.decode(decoder);
    blocks_.decode(decoder);
    for (const spool::Serialisation& change : serialisations_) decoder.decode(change);
    decoder.decode_source_lines();
    decoder.close_tracks();
  }

  spool::Reader& spool_;
  Process process_;
  ProcessInfo& info_ = process_.info;
  const std::filesystem::path scratch_;
  // For what the threads add to.
  std::mutex mutex_;
  Tally tally_;

  LaunchSorter launches_{scratch_};
  WaitTargets waits_;
  // In ticks. One that never ended lasts for ever.
  std::vector<events::TimeSpan> pauses_;
  std::vector<spool::Serialisation> serialisations_;
  // The first has ticks and labels, in place of times and regions.
  ExternalSorter<RangeEdge> nvtx_edges_{scratch_, kSorterBytes};
  ExternalSorter<RangeEdge> range_edges_{scratch_, kSorterBytes};
  TrackSorter<events::MemoryChange> memory_{scratch_};
  TrackSorter<TrackDecoder::Reading> readings_{scratch_};
  TrackSorter<events::ThreadBlocks::Block> blocks_{scratch_};
};

}  // namespace

Remarks decode_whole_spool(spool::Reader& spool, events::ProcessSink& sink,
                           const std::filesystem::path& scratch) {
  return WholeSpool(spool, sink, scratch).decode();
}

Remarks describe_absent_process(events::ProcessSink& sink, const std::string& host, Remark reason) {
  sink.layout.host = host;
  sink.open(sink.layout.locations[sink.layout.add_location({.name = "Master thread"})])->close();
  return {{std::move(reason)}};
}

}  // namespace gpuprof::decode
