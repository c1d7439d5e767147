// A part of a finished trace, as if only that had been recorded.
#pragma once

#include <atomic>
#include <functional>
#include <unordered_set>

#include "analysis/flows/launch_window.hpp"
#include "common/settings.hpp"
#include "profile/builder.hpp"

namespace gpuprof::analysis {

// What a window means in one trace. Failures are std::runtime_errors that name the run.
class TraceWindow {
 public:
  TraceWindow(Window window, events::Definitions definitions, std::string run);

  // The trace's, with a region for the time outside the window. Builders must be given these.
  const events::Definitions& definitions() const { return definitions_; }

  // Takes the sum of the filtered processes, and leaves out the time outside the window.
  profile::Profile without_outside(profile::Profile run) const;

 private:
  friend class WindowFilter;

  Window window_;
  events::Definitions definitions_;
  std::string run_;
  events::RegionId pause_ = 0;
  // Those whose visits open the window. Without any, it is open between the two times.
  std::unordered_set<events::RegionId> regions_;
  events::Ticks from_ = UINT64_MAX;
  events::Ticks to_ = UINT64_MAX;
  mutable std::atomic<bool> has_opened_ = false;
};

// Passes the events of one process that lie in the window to a builder, with their true times. While the
// window is closed, each thread is in the pause region and in no other. A call that crosses an edge is split
// there, and counts once.
class WindowFilter {
 public:
  WindowFilter(const TraceWindow& window, std::span<const events::Location> locations,
               profile::Builder& builder, std::function<void(size_t, events::Ticks)> at_edge);

  // The events of all locations come in the order of time. False for GPU work that is left out.
  bool add(size_t index, const events::Event& event);
  void end_location(size_t index);
  void finish();

 private:
  using Ticks = events::Ticks;

  enum class State : uint8_t { absent, inside, paused };

  struct Frame {
    events::RegionId region;
    // Of its current piece, and the length of its earlier ones.
    Ticks start;
    Ticks earlier = 0;
    // Some of it lies in the window.
    bool counts = false;
    // Of a sampled frame.
    std::optional<uint32_t> line{};
    std::optional<uint32_t> line_in_other_file{};
  };

  struct Location {
    events::LocationKind kind;
    State state = State::absent;
    std::vector<Frame> stack{};
  };

  bool is_inside(size_t index) const { return locations_[index].state == State::inside; }
  void pass_time(Ticks time);
  void set_open(bool is_open, Ticks time);
  void settle();
  void begin_thread(size_t index, Ticks time);
  void end_thread(size_t index);
  void set_state(size_t index, bool is_inside, Ticks time);
  void enter(size_t index, const events::Event& event, events::RegionId region);
  void leave(size_t index, const events::Event& event, events::RegionId region);
  void pop(size_t index, Ticks time, events::Attributes attributes);
  bool keeps_work(size_t index, const events::Event& event);
  bool keeps_sample(size_t index, const events::Event& event, const events::MetricSample& sample);
  void emit(size_t index, Ticks time, auto what, events::Attributes attributes = {});

  const TraceWindow& window_;
  profile::Builder& builder_;
  // Called once a thread has been taken into or out of the window.
  const std::function<void(size_t, Ticks)> at_edge_;
  std::vector<Location> locations_;
  // Those that have begun and not ended.
  std::vector<size_t> threads_;
  // Their `thread` is 1 for those that were made inside the window.
  flows::LaunchWindow launches_;
  size_t open_visits_ = 0;
  bool is_open_ = false;
  // When the window last opened or closed, and whether all threads have followed.
  Ticks edge_ = 0;
  bool is_settled_ = true;
  Ticks paused_ = 0;
  std::optional<Ticks> now_;
};

}  // namespace gpuprof::analysis
