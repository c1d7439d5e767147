#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "events/event.hpp"

namespace gpuprof::otf2 {

// Takes events in runs, each with the index of its location.
struct Receiver {
  std::function<void(size_t, std::span<const events::Event>)> add;
  std::function<void(size_t)> end_location;
};

// Reads any OTF2 trace. Memory and open files are bounded, whatever the number of events and locations.
// Failures are exceptions that name the file.
class Reader {
 public:
  struct Process {
    events::GroupId id = 0;
    // Threads come first.
    std::vector<events::Location> locations{};
  };

  struct Start {
    uint64_t pid;
    events::Ticks time;
  };

  // Which processes have their events merged by time. That is slower than a location at a time.
  enum class ByTime : uint8_t { with_streams, all };

  explicit Reader(const std::filesystem::path& folder_or_anchor, ByTime by_time = ByTime::with_streams);
  ~Reader();

  // Whether a run's folder has a finished trace.
  static bool is_in(const std::filesystem::path& folder);

  const std::filesystem::path& anchor() const;
  const events::Definitions& definitions() const;
  const std::vector<Process>& processes() const;
  // Empty unless its first event is a ProgramBegin that gives its pid.
  std::optional<Start> start_of(const Process& process) const;
  uint64_t event_count() const;
  // The size of the event files.
  uint64_t event_bytes() const;

  void read(events::Sink& sink) const;

  // A process comes in the order of time, and at one time in that of its locations, or else a
  // location at a time. Up to parallel_reads() threads may call this at once.
  void read(const Process& process, const Receiver& receiver) const;
  size_t parallel_reads() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpuprof::otf2
