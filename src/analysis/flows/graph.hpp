// A run as a graph: what each thread and stream did, and what it needed of the others before it could go on.
// It lies on disk. Locations and processes are numbered as in the run's profile.
#pragma once

#include <atomic>
#include <map>
#include <string>

#include "analysis/flows/series.hpp"
#include "analysis/flows/wait_kind.hpp"
#include "common/external_sorter.hpp"

namespace gpuprof::flows {

using events::elapsed;
using events::Ticks;

struct Moment {
  uint32_t location = 0;
  Ticks time = 0;
};

// The time since the piece before. Between two calls that may wait, a thread has one piece for each call
// path, in no true order.
struct Piece {
  // In place of a path: before the location began, and outside the window.
  static constexpr uint32_t kUnborn = UINT32_MAX;
  static constexpr uint32_t kLeftOut = UINT32_MAX - 1;

  Ticks end = 0;
  // As its process's own profile numbers it.
  uint32_t path = kUnborn;
  // The stream had not yet begun that work.
  bool is_gap = false;
  // In that gap the GPU was changing over from another process.
  bool is_changeover = false;
  bool is_in_mpi = false;

  bool has_path() const { return path < kLeftOut; }
};

// Where a location is in its process's profile. No two locations have the same node.
struct Position {
  uint32_t node = 0;
  uint32_t path = Piece::kUnborn;
};

// A location did nothing until `source` had got to the time `end`. Those of one location never overlap.
// One that is its own source would take as long whatever else were faster.
struct Wait {
  Ticks start = 0;
  Ticks end = 0;
  uint32_t source = 0;
  WaitKind kind = WaitKind::launch;
  // One more than the index of the last wait for a rank, up to this one.
  uint64_t for_ranks = 0;
};

// What one call, or one start of GPU work, needed. It may have had it already.
struct Dependency {
  Moment source;
  uint32_t location;
  // The call, or the gap in the stream.
  Ticks start;
  Ticks end;
  WaitKind kind;
};

// A dependency as a replay needs it.
struct Edge {
  // From here on, a location stands for the meeting of a collective's members.
  static constexpr uint32_t kFirstMeeting = 1U << 31U;

  // In place of bytes: it holds only if its source did not poll. See Graph::Location.
  static constexpr uint64_t kUnlessPolling = UINT64_MAX - 1;

  // The source's time.
  Ticks end = 0;
  Ticks target_start = 0;
  uint32_t source = 0;
  uint32_t target = 0;
  // It holds only if MPI does not buffer a message of this size.
  uint64_t bytes = UINT64_MAX;

  auto key() const { return std::pair(end, source >= kFirstMeeting); }
};

// The kernels' time in the operations of one kind on one communicator.
struct NcclTimes {
  double in_kernels = 0;
  double waiting = 0;
  // The calls of which another rank's part was found.
  uint64_t matched = 0;
};

inline constexpr std::string_view kPollersNote =
    "a thread that ended just as it was joined is taken to have polled until it was told to "
    "stop, so its time is not on the critical path";

class Graph {
 public:
  struct Location {
    events::LocationId id;
    uint32_t process;
    Series<Piece> history;
    Series<Wait> waits;
    Ticks end = 0;
    // The run is not over before it is, which is not true of a thread that idles until the exit.
    bool ends_run = false;
    // It is taken to have polled until it was told to stop, but may have needed all its time.
    bool seems_to_poll = false;
  };
  using Edges = Series<Edge, 32'768>;

  // Takes the dependencies that one thread finds.
  class Log {
   public:
    explicit Log(Graph& graph) : graph_(graph) {}

    // `bytes` is as in Edge.
    void add(Dependency dependency, uint64_t bytes = UINT64_MAX);
    // The two halves of add().
    void add_wait(const Dependency& dependency);
    void add_edge(const Edge& edge);
    void flush();

   private:
    Graph& graph_;
    std::vector<Dependency> waits_;
    std::vector<Edge> edges_;
  };

  // Every history starts at `begin`.
  Graph(Ticks its_begin, uint64_t its_ticks_per_second, const std::filesystem::path& scratch);

  uint32_t add_location(events::LocationId id, uint32_t process);
  // Any thread may call it.
  uint32_t next_meeting() { return Edge::kFirstMeeting | ++meetings_; }
  // Once every log is flushed.
  void finish();
  // In the order of their keys, which the first call establishes.
  Edges& sorted_edges();
  // The latest of the locations that end the run.
  Moment last_moment() const;

  Ticks microseconds(double count) const {
    return static_cast<Ticks>(count * static_cast<double>(ticks_per_second_) / 1e6);
  }
  const std::filesystem::path& scratch() const { return file_.folder(); }
  ScratchFile& file() { return file_; }

  const Ticks begin;
  std::vector<Location> locations;
  // For each process, the run's number for each of its own paths.
  std::vector<std::vector<uint32_t>> paths;
  // By the names of the communicator and of the call.
  std::map<std::pair<std::string, std::string>, NcclTimes> nccl;
  std::atomic<uint64_t> joins_of_pollers = 0;
  // Larger messages are taken to wait for their receiver. The limit rises with what the run shows.
  static constexpr uint64_t kBufferedBytes = 8192;
  uint64_t buffered_bytes = kBufferedBytes;

 private:
  struct Candidate {
    Ticks start;
    Ticks end;
    uint32_t location;
    uint32_t source;
    WaitKind kind;

    auto key() const { return std::tuple(location, start, end, source); }
  };

  const uint64_t ticks_per_second_;
  ScratchFile file_;
  std::mutex mutex_;
  std::optional<ExternalSorter<Candidate>> candidates_;
  Edges edges_{file_};
  bool has_sorted_edges_ = false;
  std::atomic<uint32_t> meetings_ = 0;
};

}  // namespace gpuprof::flows
