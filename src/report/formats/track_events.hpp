#pragma once

#include <optional>
#include <ostream>

#include "report/formats/slice_arguments.hpp"

namespace gpuprof::report {

// Writes Perfetto's own format, a protobuf of track events, as they come.
class TrackEventWriter final : public analysis::SliceSink {
 public:
  TrackEventWriter(const events::Definitions& definitions, std::ostream& out);

  void begin_location(const events::Location& location) override;
  void open(const analysis::Slice& slice) override;
  void add(const analysis::Slice& slice) override;
  void add(const analysis::MessageFlow& message) override;
  void add_reading(const std::string& track, analysis::Nanoseconds time, double value) override;

 private:
  enum class EventType : uint8_t { begin = 1, end, instant, counter };
  struct TrackEvent {
    EventType type;
    uint64_t track;
    analysis::Nanoseconds time;
    std::string_view name{};
    std::string_view category{};
    std::optional<uint64_t> flow{};
    SliceArguments arguments{};
    double value = 0;
  };
  // Copies may overlap, and slices of one track may not.
  struct CopyTrack {
    uint64_t id;
    analysis::Nanoseconds free_from;
  };
  using Interned = std::map<std::string, uint64_t, std::less<>>;

  uint64_t add_process(const std::string& name);
  uint64_t add_track(const std::string& name, uint64_t parent, bool is_counter = false);
  uint64_t track_of_copy(const analysis::Slice& copy);
  void begin(const analysis::Slice& slice, uint64_t track);
  void write(const TrackEvent& event);
  void write_packet(const auto& fill);

  const events::Definitions& definitions_;
  std::ostream& out_;
  std::string packet_;
  Interned names_, categories_, argument_names_;
  uint64_t tracks_ = 0;
  uint64_t messages_ = 0;
  std::map<events::GroupId, uint64_t> process_tracks_;
  std::unordered_map<events::LocationId, uint64_t> location_tracks_;

  events::Location location_;
  uint64_t process_track_ = 0;
  uint64_t location_track_ = 0;
  std::vector<CopyTrack> copy_tracks_;
  std::map<std::string, uint64_t> counter_tracks_;
};

}  // namespace gpuprof::report
