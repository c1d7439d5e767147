#pragma once

#include <mutex>

#include "decode/clock_map.hpp"
#include "decode/process_info.hpp"
#include "decode/remarks.hpp"
#include "decode/stream_locations.hpp"
#include "events/process_sink.hpp"
#include "symbols/symboliser.hpp"

namespace gpuprof::decode {

// What the decoders of one process's threads, streams and tracks share.
struct Process {
  explicit Process(events::ProcessSink& output) : sink(output) {}

  // Adds a location, and opens it.
  std::unique_ptr<events::LocationSink> open(events::LocationLayout location) {
    return sink.open(layout.locations[layout.add_location(std::move(location))]);
  }
  // Gives the communicators and windows that the packets have by now their ids.
  void define_communicators();
  events::RegionId region_of_kernel(const std::string& mangled);

  // After the last event: completes the layout and the tables, and says what a reader should know.
  Remarks finish(const Tally& tally);

  events::ProcessSink& sink;
  events::ProcessLayout& layout = sink.layout;
  events::Tables& tables = sink.tables;
  ProcessInfo info;
  ClockMap clock{{}};
  symbols::Symboliser symboliser{{}, {}};
  StreamLocations streams{info, layout};
  // By the index that records use.
  std::unordered_map<uint32_t, uint32_t> communicator_ids;
  struct WindowIds {
    uint32_t id;
    // Among the strings.
    uint32_t name;
  };
  std::unordered_map<uint32_t, WindowIds> window_ids;
  std::unordered_map<uint32_t, uint32_t> rank_group_ids;
  // By its mangled name, the region of a kernel that has had a label in its place.
  std::unordered_map<std::string, events::RegionId> labelled_kernels;
  // For the layout's teams.
  std::mutex mutex;
};

}  // namespace gpuprof::decode
