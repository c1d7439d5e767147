// What GPU work and the host's calls needed of each other, from one process's events in the order of time.
// Where the trace does not say, it is told from what ended just before.
#pragma once

#include "analysis/flows/call_kinds.hpp"
#include "analysis/flows/graph.hpp"
#include "analysis/flows/launch_window.hpp"
#include "analysis/flows/shared_gpus.hpp"
#include "events/event.hpp"

namespace gpuprof::flows {

// Its locations are numbered from the process's first.
class GpuEdges {
 public:
  // A thread's outermost call of the GPU's runtime.
  struct Call {
    CallKind kind = CallKind::none;
    Ticks start = 0;
    // From when it can have waited: after what lay inside it, or at the first of a series of polls.
    Ticks free_from = 0;
    uint64_t correlation = 0;
    bool launches = false;
  };

  GpuEdges(const Graph& graph, Graph::Log& log, SharedGpus& shared, uint32_t first_location,
           std::span<const events::Location> locations);

  // `call` stays where it is until it is left.
  void enter(uint32_t thread, Call& call, events::Attributes attributes);
  void leave(uint32_t thread, Ticks time, events::Attributes attributes);
  // `index` is that of a lane, which is a location of a stream.
  // Returns whether its GPU is shared with other processes and it began late for no other reason.
  bool start_work(uint32_t index, const events::Event& event);
  void end_work(uint32_t index, Ticks time);

 private:
  // What work of different streams cannot use at once.
  enum Engine : uint8_t { kAnyEngine, kToDevice, kToHost, kWholeGpu, kEngines };
  // Of the lanes that were used last.
  static constexpr size_t kMaxActive = 64;
  static constexpr size_t kMaxRecent = 256;
  static constexpr Ticks kRunning = UINT64_MAX;

  struct Work {
    Ticks launched = 0;
    Ticks end = kRunning;
    uint64_t serial = 0;
    bool is_graph = false;
  };

  // The work of a stream that was launched up to a time.
  struct Awaited {
    uint32_t stream;
    Ticks launched;
  };

  struct Lane {
    // The first lane of its stream.
    uint32_t stream = 0;
    events::GroupId context = 0;
    bool is_null_stream = false;
    // It has been seen to run beside the legacy default stream.
    bool is_non_blocking = false;
    bool is_copying = false;
    Engine engine = kAnyEngine;
    // Its work that runs, if other processes use the GPU too.
    std::optional<SharedGpus::Work> turn{};
    std::deque<Work> recent{};
    // By the time of their calls: the events that the stream's next work waits for.
    std::deque<std::pair<Ticks, Awaited>> events{};
    // For each lane that it has depended on, the end of the last such work.
    std::vector<Moment> seen{};
  };

  struct Thread {
    const Call* call = nullptr;
    // Where the open call's own work runs, and whether the call is known to wait for it.
    std::optional<uint32_t> own_lane{};
    bool blocks = false;
  };

  // The dependencies of one call or start, and the latest of them.
  struct Need {
    uint32_t location;
    Ticks start;
    Ticks end;
    Ticks ready = start;
    bool has_source = false;
  };

  static Engine engine_of(const events::Event& event);
  static const Work* last_launched(const Lane& lane, Ticks launched);
  void depend(Need& need, Moment source, WaitKind kind);
  void depend_once(Need& need, Moment source, WaitKind kind);
  void depend_on_stream(Need& need, const Awaited& awaited, WaitKind kind);
  void depend_on_device(Need& need, std::optional<events::GroupId> context, WaitKind kind);
  std::optional<events::GroupId> awaited_context(events::Attributes attributes);
  std::optional<Awaited> awaited_by(const Call& call, events::Attributes attributes);
  void wait_for_own_work(Need& need, const Thread& thread);
  void infer_wait(Need& need, const Call& call);
  void follow_launch(Need& need, const Launch& launch, const events::Event& event);
  void follow_other_lanes(Need& need, const Work& work);
  void infer_rival(Need& need);
  void activate(uint32_t lane);

  const Graph& graph_;
  Graph::Log& log_;
  SharedGpus& shared_;
  const uint32_t first_location_;
  // Each has an entry for every location.
  std::vector<Lane> lanes_;
  std::vector<Thread> threads_;
  std::unordered_map<events::LocationId, uint32_t> lanes_by_id_;
  std::vector<uint32_t> active_;
  LaunchWindow launches_;
  uint64_t launch_count_ = 0;
  uint32_t running_ = 0;
  std::optional<uint32_t> last_lane_;
  Work last_work_;
  std::map<std::pair<events::GroupId, Engine>, Moment> engines_;
};

}  // namespace gpuprof::flows
