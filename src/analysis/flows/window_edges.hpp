// What MPI's one-sided calls needed of other ranks.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "analysis/flows/call_kinds.hpp"
#include "analysis/flows/mpi_edges.hpp"

namespace gpuprof::flows {

class WindowEdges {
  enum class Channel : uint8_t { fence, handle, post, complete, lock, progress };

  struct Visit {
    uint32_t location = 0;
    Ticks start = 0;
    Ticks end = 0;
  };

  // One call's part in something that several ranks do. A rank is known by its process's first location.
  struct End {
    uint32_t window;
    Channel channel;
    uint32_t from;
    uint32_t to;
    // Among those of the channel. For a lock, when it was given back.
    uint64_t number;
    // It is what the others need: a post, a completion, or the release of a lock.
    bool gives;
    bool is_exclusive;
    Visit visit;

    auto subject() const { return std::tuple(window, channel, from, to); }
    auto key() const { return std::tuple(subject(), number, visit.start); }
  };
  struct LastHolds {
    std::optional<End> release;
    std::optional<End> exclusive_release;
    // The calls of the last epoch, if it was not seen to wait.
    std::vector<End> unblocked;
  };

 public:
  // Picks them out of one process's events.
  class Log {
   public:
    Log(WindowEdges& edges, uint32_t process) : edges_(edges), process_(process) {}

    // `kind` is that of the call that the event lies in.
    void add(const events::Event& event, CallKind kind, const Call& call);
    void leave(const Call& call, Ticks time);

   private:
    struct Epoch {
      bool is_exclusive;
      Visit lock;
      Visit longest{};
    };
    struct Access {
      uint32_t window;
      uint32_t target;
    };

    void synchronise(const events::WindowSync& sync, CallKind kind, Visit visit);
    void synchronise_with_group(const events::WindowSync& sync, CallKind kind, Visit visit);
    void note_passive_call(uint32_t window, uint32_t target, Visit visit);
    uint64_t& count_of(uint32_t window, Channel channel, uint32_t from, uint32_t to) {
      return counts_[{window, channel, from, to}];
    }

    WindowEdges& edges_;
    const uint32_t process_;
    std::map<std::tuple<uint32_t, Channel, uint32_t, uint32_t>, uint64_t> counts_;
    // By window and target.
    std::map<std::pair<uint32_t, uint32_t>, Epoch> epochs_;
    std::unordered_map<uint32_t, uint32_t> last_targets_;
    // By the location whose call has not returned.
    std::unordered_map<uint32_t, Access> open_accesses_;
  };

  WindowEdges(const events::Definitions& definitions, Graph& graph)
      : definitions_(definitions), graph_(graph), ends_(graph.scratch(), size_t{4} << 20U) {}

  void add_location(events::LocationId id, uint32_t process) { processes_[id] = process; }
  void finish(std::span<Returns> returns);

 private:
  void add(const End& end);
  std::optional<uint32_t> process_of(events::LocationId location) const;
  std::optional<uint32_t> process_of(uint32_t window, uint32_t rank) const;
  void add_meeting(std::span<const End> members, Graph::Log& log);
  static void add_hold(std::span<const End> calls, LastHolds& last, Graph::Log& log);
  static void add_signal(std::span<const End> ends, Graph::Log& log);
  static void add_progress(const End& end, Returns& returns, Graph::Log& log);

  const events::Definitions& definitions_;
  Graph& graph_;
  std::unordered_map<events::LocationId, uint32_t> processes_;
  std::mutex mutex_;
  ExternalSorter<End> ends_;
};

}  // namespace gpuprof::flows
