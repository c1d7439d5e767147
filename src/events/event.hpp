// The events of one location of a trace.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <variant>

#include "events/definitions.hpp"
#include "events/gpu_work.hpp"

namespace gpuprof::events {

// Ties GPU work to the host call that issued it.
struct Link {
  // One value for each call.
  std::optional<uint64_t> correlation{};
  // One value for each host call path.
  std::optional<uint64_t> callsite{};
  // A key of Definitions::source_lines.
  std::optional<uint32_t> source_line{};
};

struct Enter {
  RegionId region;
  Link link{};
};

// The GPU work that a call waited for.
struct Awaited {
  // Of the last call whose work it covers.
  uint64_t correlation;
  // Empty for all the streams of that work's context.
  std::optional<LocationId> stream{};
};

struct Leave {
  RegionId region;
  std::optional<Awaited> awaited{};
};

enum class ParameterKind {
  other,
  callsite,
  blocks,
  threads_per_block,
  registers,
  bytes,
  static_shared,
  dynamic_shared
};

// Describes the innermost open region.
struct Parameter {
  ParameterKind kind;
  uint64_t value;
};

// An RMA operation. On a stream, it is a copy.
struct TransferBegin {
  uint32_t window;
  uint32_t remote_rank;
  uint64_t bytes;
  uint64_t matching_id;
  CopyKind kind = CopyKind::unknown;
  Link link{};
  bool is_pageable = false;
};

struct TransferEnd {
  uint32_t window;
  uint64_t matching_id;
};

using MetricValue = std::variant<uint64_t, int64_t, double>;

struct MetricSample {
  uint32_t metric;
  std::span<const MetricValue> values;
  // For what was counted on a source line of a kernel, and for a thread block.
  std::optional<RegionId> kernel{};
  std::optional<uint32_t> source_line{};
};

struct Message {
  bool is_send;
  uint32_t communicator;
  uint32_t peer_rank;
  uint32_t tag;
  uint64_t bytes;
  std::optional<uint64_t> request{};
};

// A non-blocking receive or collective begins.
struct RequestPosted {
  uint64_t request;
};

// Who cannot finish a collective before whom has begun it.
enum class CollectiveKind { all_to_all, one_to_all, all_to_one, other };

// A collective ends.
struct Collective {
  // As the root's own `root_rank`, on a communicator that joins two groups.
  static constexpr uint32_t kSelf = UINT32_MAX - 1;

  CollectiveKind kind;
  uint32_t communicator;
  uint32_t root_rank;
  uint64_t bytes_sent;
  std::optional<uint64_t> request{};
};

struct RequestCancelled {
  uint64_t request;
};

struct RequestCompleted {
  uint64_t request;
};

struct RecordingPaused {};

struct ProgramBegin {
  std::optional<uint64_t> pid{};
};

// A record of which only the time matters.
struct Other {};

struct Event {
  Ticks time;
  std::variant<Enter, Leave, Parameter, TransferBegin, TransferEnd, MetricSample, Message, RequestCancelled,
               RequestCompleted, RequestPosted, Collective, RecordingPaused, ProgramBegin, Other>
      what;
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
