#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "analysis/flows/delay.hpp"
#include "analysis/flows/launch_window.hpp"

namespace gpuprof::flows {

// The name of a stream, given that of one of its further locations.
std::optional<std::string> stream_of_lane(const std::string& name);

// Joins each piece of GPU work to the first wait of the host's that covers it, whichever of them comes first.
// All correlation ids here are unwrapped.
class GpuWaits {
 public:
  // For each stream: the finished work, and the waits, that are kept one by one.
  static constexpr size_t kCapacity = 1024;

  struct Work {
    uint64_t correlation;
    Ticks start;
    Ticks end;
    // What its waits are summed under.
    uint32_t node;
    bool is_graph;
  };

  struct Waited {
    Ticks time = 0;
    Delay notice_delay{};
  };

  // Work that overlaps on a stream has further locations. They all get the index of the first.
  uint32_t add_stream(const events::Location& location);

  // A call begins that may prove to be a wait.
  void begin_call(uint32_t thread, Ticks time) { open_[thread] = {.start = time}; }
  void end_call(uint32_t thread) { open_.erase(thread); }
  // `launch` is that of the work that is waited for, if it is known.
  void end_wait(uint32_t thread, Ticks time, uint64_t correlation, std::optional<events::LocationId> stream,
                const Launch* launch);
  void end_copy_call(uint32_t thread, Ticks time, bool is_async, const Launch& launch);

  void finish_work(uint32_t stream, const Work& work, const Launch* launch);
  const std::unordered_map<uint32_t, Waited>& waited() const { return waited_; }

 private:
  struct Span {
    uint64_t correlation = 0;
    Ticks start = 0;
    Ticks end = 0;
  };

  struct Wait {
    uint64_t correlation = 0;
    Ticks start = 0;
    Ticks end = 0;
    bool is_copy = false;
    // Its overlap with the work that was summed up while it was open.
    std::unordered_map<uint32_t, Ticks> overlaps{};

    Span span() const { return {correlation, start, end}; }
  };

  // The work of one node that no longer fits the queue.
  struct Backlog {
    uint64_t last_correlation = 0;
    Ticks last_end = 0;
    // From the end of each until `last_end`.
    Delay delay{};
    bool is_graph = false;
  };

  struct Stream {
    events::GroupId context = 0;
    bool is_null_stream = false;
    bool is_listed = false;
    std::deque<Work> unnoticed;
    std::map<uint32_t, Backlog> backlogs;
    std::deque<Span> waits;
  };

  struct Context {
    // Those that may have unnoticed work.
    std::vector<uint32_t> streams;
    std::deque<Span> waits;
  };

  static void remember(std::deque<Span>& waits, const Span& wait);
  void credit(const Work& work, const Span& wait);
  template <class Covers>
  void cover(Stream& stream, const Wait& wait, Covers covers);
  template <class Covers>
  void cover(Context& context, const Wait& wait, Covers covers);

  uint32_t stream_of(events::LocationId id);
  Wait close(uint32_t thread, uint64_t correlation, Ticks time);
  void wait_for_stream(Stream& stream, const Wait& wait);
  void wait_for_context(events::GroupId id, const Wait& wait);
  void wait_for_launch(Wait wait, const Launch& launch);
  void sum_up_oldest(Stream& stream);

  std::unordered_map<uint32_t, Waited> waited_;
  std::deque<Stream> streams_;
  std::unordered_map<events::LocationId, uint32_t> streams_by_id_;
  std::map<std::pair<events::GroupId, std::string>, uint32_t> streams_by_name_;
  std::map<events::GroupId, Context> contexts_;
  std::map<uint32_t, Wait> open_;
  // By correlation: the waits whose stream or context only their work will show.
  std::map<uint64_t, Wait> unplaced_;
};

}  // namespace gpuprof::flows
