// Makes a run's graph of its events, while its profile is summed.
#pragma once

#include <memory>

#include "analysis/flows/gpu_edges.hpp"
#include "analysis/flows/mpi_edges.hpp"
#include "analysis/flows/nccl_edges.hpp"
#include "analysis/flows/poll_series.hpp"
#include "analysis/flows/team_edges.hpp"
#include "analysis/flows/thread_edges.hpp"
#include "analysis/flows/window_edges.hpp"

namespace gpuprof::flows {

class GraphBuilder {
 public:
  // Reads one process, whose events come as from otf2::Reader. Each thread may have one.
  class Process {
   public:
    Process(GraphBuilder& builder, uint32_t index, std::span<const events::Location> locations);

    // With where the location is after the event.
    void add(uint32_t index, const events::Event& event, Position position) {
      State& state = states_[index];
      if (state.kind == events::LocationKind::stream) return add_to_stream(index, event, position.path);
      if (state.kind != events::LocationKind::thread) return;
      if (!state.has_id && !event.attributes.empty()) note_id(index, event);
      if (builder_.has_frames_ && add_frame(index, event, position)) return;
      if (event.is_of_threads()) return add_to_teams(index, event, position);
      // A worker's waking up is a part of its region.
      if (std::exchange(state.wakes, false)) state.position = position;
      pass(index, event.time);
      state.position = position;
      if (const auto* entered = std::get_if<events::Enter>(&event.what)) {
        const CallKind kind = builder_.kind_of(entered->region);
        state.depth += state.depth > 0 || kind != CallKind::annotation ? 1 : 0;
        if (is_of_threads(kind)) teams_.enter(index, kind, state.now);
        if (kind >= CallKind::other_call || state.calls > 0) return enter_call(index, kind, event);
        if (kind == CallKind::parallel_region) fork(index);
        state.is_instrumented |= kind != CallKind::annotation;
        state.polls.note_detour();
      } else if (const auto* left = std::get_if<events::Leave>(&event.what)) {
        if (state.calls > 0) leave_call(index, event, left->region);
        if (state.forked != 0 && builder_.kind_of(left->region) == CallKind::parallel_region)
          state.joins = true;
        state.depth -= state.depth > 0 ? 1 : 0;
      } else {
        add_to_messages(index, event);
      }
    }
    // A thread comes to another position at the edge of a window, with no event.
    void move(uint32_t index, Ticks time, Position position);
    void end_location(uint32_t index);
    void finish();

   private:
    struct OpenCall {
      CallKind kind = CallKind::none;
      uint32_t depth = 0;
    };

    struct State {
      events::LocationKind kind;
      Ticks now;
      Position position{};
      // From a thread's outermost function or call inwards, or the work that runs on a stream.
      uint32_t depth = 0;
      // The regions that are open from the outermost call inwards.
      uint32_t calls = 0;
      // When the last outermost call began, and the time of all that have ended.
      Ticks called = 0;
      Ticks in_calls = 0;
      bool is_instrumented = false;
      bool has_id = false;
      // Then its silences are work, in a function or not.
      bool has_recorded_waits = false;
      // It is in a join, or in a wait for a signal, since `called`.
      bool is_waiting = false;
      // It has had sampled frames. Then these are when it last had another event, and last blocked.
      bool is_sampled = false;
      Ticks recorded = 0;
      Ticks blocked_since = 0;
      // The id of the thread whose mutex it is blocked on.
      std::optional<uint64_t> holder{};
      // Of its last sleep, or wait for the outside.
      Ticks slept_since = 0;
      Ticks slept_until = 0;
      uint64_t sleeps = 0;
      Ticks slept = 0;
      // Those with next to no work between them.
      Ticks series_since = 0;
      uint64_t sleeps_in_series = 0;
      Ticks series_until = 0;
      Ticks born = 0;
      Ticks joining_since = 0;
      bool has_joined = false;
      // When it last entered a parallel region, and whether it has just left that.
      Ticks forked = 0;
      bool joins = false;
      bool wakes = false;
      // Of the kernel of NCCL that runs on a stream.
      std::optional<uint64_t> nccl_launch{};
      // The nodes with time that is not in the history yet.
      std::vector<Position> unwritten{};
      OpenCall in_mpi{};
      OpenCall in_gpu{};
      Call mpi{};
      GpuEdges::Call gpu{};
      Ticks left_mpi = 0;
      PollSeries polls{};
      std::optional<Silence> spun{};
      // The last probe's series, until the next receive.
      std::optional<std::pair<Ticks, Ticks>> probed{};
    };

    void pass(uint32_t index, Ticks time) {
      State& state = states_[index];
      if (time <= state.now) return;
      const Position& position = state.position;
      if (state.calls > 0 || state.joins || time - state.now >= least_silence_ ||
          position.node >= sums_.size() || position.path == Piece::kUnborn)
        return pass_exactly(index, time);
      if (sums_[position.node] == 0) state.unwritten.push_back(position);
      sums_[position.node] += time - state.now;
      state.now = time;
    }
    void pass_exactly(uint32_t index, Ticks time);
    void write_sums(uint32_t index);
    void fork(uint32_t index);
    void enter_call(uint32_t index, CallKind kind, const events::Event& event);
    void leave_call(uint32_t index, const events::Event& event, events::RegionId region);
    void add_to_teams(uint32_t index, const events::Event& event, Position position);
    void add_to_messages(uint32_t index, const events::Event& event);
    void add_to_stream(uint32_t index, const events::Event& event, uint32_t path);

    // These are in silences.cpp.
    bool add_frame(uint32_t index, const events::Event& event, Position position);
    void note_spinning_polls(uint32_t index);
    void end_spinning_polls(uint32_t index, bool has_found);
    void note_id(uint32_t index, const events::Event& event);
    void end_wait_for_signal(uint32_t index, CallKind kind, events::Attributes attributes);
    void note_sleeps(uint32_t index, Ticks end, uint64_t count);
    void end_series_of_sleeps(uint32_t index);
    bool wait_for_holder(uint32_t index, Ticks time);
    Silence silence_of(uint32_t index, Ticks start, Ticks end) const;
    void add_silence(uint32_t index, Ticks start, Ticks end);
    void add_join(uint32_t index);
    void note_usage(uint32_t index, const events::Event& end);
    void end_silences(uint32_t index);

    Graph::Location& location(uint32_t index) { return graph_.locations[first_location_ + index]; }

    GraphBuilder& builder_;
    Graph& graph_;
    const uint32_t first_location_;
    const Ticks least_silence_;
    const PollSeries::Limits poll_limits_;
    bool is_rank_;
    bool has_other_threads_;
    Ticks begin_ = graph_.begin;
    Graph::Log log_{graph_};
    MessageLog messages_;
    GpuEdges gpu_;
    TeamEdges teams_;
    WindowEdges::Log windows_;
    std::vector<State> states_;
    // By their ids.
    std::unordered_map<uint64_t, uint32_t> threads_;
    // By node.
    std::vector<Ticks> sums_;
  };

  GraphBuilder(const events::Definitions& definitions, const std::filesystem::path& scratch);

  // All of them come before any is read. Threads are the first of their locations.
  void add_process(events::GroupId id, std::span<const events::Location> locations);
  // With Graph::paths.
  std::shared_ptr<Graph> finish(std::vector<std::vector<uint32_t>> paths) &&;

 private:
  struct Member {
    events::GroupId id;
    uint32_t first_location;
    bool is_rank;
  };

  CallKind kind_of(events::RegionId region) const {
    return region < kinds_.size() ? kinds_[region] : CallKind::none;
  }

  std::shared_ptr<Graph> graph_;
  std::vector<CallKind> kinds_;
  bool has_frames_ = false;
  std::vector<Member> members_;
  size_t non_ranks_ = 0;
  std::optional<MessageMatcher> messages_;
  ThreadEdges threads_{*graph_};
  SharedGpus shared_gpus_{*graph_};
  WindowEdges windows_;
  NcclEdges nccl_;
  std::mutex mutex_;
  MpiVisits visits_;
};

}  // namespace gpuprof::flows
