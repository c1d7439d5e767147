// The events of one location. The decoder makes them of a spool, and the reader of an OTF2 trace.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <variant>

#include "events/definitions.hpp"
#include "events/gpu_work.hpp"
#include "events/messages.hpp"
#include "events/threads.hpp"
#include "events/windows.hpp"

namespace gpuprof::events {

// GPU work and the call that issued it have the same kCorrelation and kCallsite.
struct Enter {
  RegionId region;
};

// A wait has kWaitedFor, and kStream unless it waits for all the streams of that work's context. If
// it is a stream that waits, that is kWaitingStream.
struct Leave {
  RegionId region;
};

// An RMA operation. On a stream, it is a copy.
struct TransferBegin {
  uint32_t window;
  uint32_t remote_rank;
  uint64_t bytes;
  uint64_t matching_id;
  CopyKind kind = CopyKind::unknown;
  // On a thread. An atomic one has what it gets among its bytes.
  WindowAccess access = WindowAccess::copy;
  uint64_t bytes_got = 0;
};

struct TransferEnd {
  uint32_t window;
  uint64_t matching_id;
};

using MetricValue = std::variant<uint64_t, int64_t, double>;

inline double as_double(const MetricValue& value) {
  return std::visit([](auto number) { return static_cast<double>(number); }, value);
}

// It has kKernel if it tells of a kernel's source line or thread block.
struct MetricSample {
  uint32_t metric;
  std::span<const MetricValue> values;
};

// The recording is paused, or goes on.
struct Recording {
  bool is_on;
};

// These are ids of strings.
struct ProgramBegin {
  uint32_t name = 0;
  std::span<const uint32_t> arguments{};
};

struct ProgramEnd {
  std::optional<int64_t> status{};
};

// The innermost region, which is a sampled frame, has come to this line of its file, or to none if it is 0. A
// line of another file has kSourceLine. A frame begins at its region's first line.
struct SampledLine {
  uint32_t line;
};

// A record of which only the time matters.
struct Other {};

// What it points to lasts as long as the call that passes it on.
struct Event {
  Ticks time;
  std::variant<Enter, Leave, TransferBegin, TransferEnd, MetricSample, Message, Request, CollectiveBegin,
               Collective, Recording, ProgramBegin, ProgramEnd, SampledLine, WindowSync, Other, ThreadLife,
               ThreadTie, Fork, Join, Team, Lock, Task>
      what;
  Attributes attributes{};
  // Of the trace that it was read from. An Enter has its parameters, and a sampled stack is many events.
  uint32_t records = 1;

  // Whether it is one of threads.hpp, which come last.
  bool is_of_threads() const { return what.index() >= decltype(what)(ThreadLife{}).index(); }
};

// Receives a trace one location at a time, every thread before any stream.
class Sink {
 public:
  virtual ~Sink() = default;
  virtual void begin_location(const Location& location) = 0;
  virtual void add(const Event& event) = 0;
  virtual void end_location() = 0;
};

}  // namespace gpuprof::events
