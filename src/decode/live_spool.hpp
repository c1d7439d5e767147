#pragma once

#include <deque>
#include <map>
#include <variant>

#include "decode/live_launches.hpp"
#include "decode/thread_decoder.hpp"
#include "decode/track_decoder.hpp"

namespace gpuprof::decode {

// Decodes the blocks of a spool as they are written, in the order of time. A GPU's records come long after
// the host's of the same time, so the latest of both are held back, up to a limit.
class LiveSpool {
 public:
  explicit LiveSpool(events::ProcessSink& sink) : process_(sink) {}

  void add(spool::Packet& packet);
  void add(uint32_t thread_index, std::span<const spool::Record> records);
  // Decodes what need be held back no longer.
  void catch_up();
  Remarks finish();

  const ProcessInfo& info() const { return process_.info; }

 private:
  using Timed = std::variant<events::GpuWork, events::MemoryChange, spool::RangeEdge, spool::Pause,
                             spool::Serialisation, TrackDecoder::Reading, events::ThreadBlocks>;

  struct Place {
    events::LocationLayout* location;
    std::unique_ptr<events::LocationSink> output;
  };

  struct Thread {
    Place place;
    std::unique_ptr<ThreadDecoder> decoder;
  };

  void hold(const spool::Packet& packet);
  void add_definitions();
  ThreadDecoder& thread(uint32_t index);
  void end_thread(uint32_t index, uint64_t time);
  // Decodes all before this time, and more while too much is held.
  void decode_until(uint64_t ticks);
  void decode(const Timed& item, uint64_t ticks);
  void decode(const RangeEdge& edge);

  Process process_;
  Tally tally_;
  LiveLaunches launches_{process_, tally_};
  TrackDecoder tracks_{process_};
  RangeDecoder ranges_{process_, tally_};
  HostRegions regions_{process_};
  RegionStack::Fibers fibers_;
  std::map<uint32_t, Thread> threads_;
  // Those of threads that have ended, for later threads to share.
  std::vector<Place> spare_places_;
  size_t thread_places_ = 0;

  // By thread, with its samples apart. None is empty.
  std::map<uint32_t, std::deque<spool::Record>> records_;
  // Those threads, by the time of their first record.
  std::multimap<uint64_t, uint32_t> waiting_;
  size_t held_records_ = 0;
  std::multimap<uint64_t, Timed> held_;
  uint64_t latest_work_ticks_ = 0;
  std::optional<uint64_t> paused_since_;
};

}  // namespace gpuprof::decode
