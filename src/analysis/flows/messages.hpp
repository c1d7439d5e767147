// Pairs sends with receives, and the ranks' parts of each collective. Both sides are sorted on disk, so
// memory does not follow their number.
#pragma once

#include <functional>
#include <mutex>

#include "analysis/flows/peers.hpp"
#include "common/external_sorter.hpp"
#include "events/event.hpp"

namespace gpuprof::flows {

// The call that an event lies in.
struct Call {
  events::Ticks start = 0;
  // The probes or tests that came before it, and may have waited in its place.
  events::Ticks asked_from = 0;
  events::Ticks asked_until = 0;
  // As its user numbers them.
  uint32_t location = 0;
};

// One process's side of a message or a collective. Any of its threads may send or receive.
struct MessageEnd {
  enum class Side : uint8_t { sends, receives, is_root, takes_part };

  Side side = Side::sends;
  events::CollectiveKind kind = events::CollectiveKind::other;
  // Messages may have gone unrecorded before it.
  bool follows_pause = false;
  // A receive of which only the buffer's length is known.
  bool has_room = false;
  uint32_t communicator = 0;
  events::GroupId process = 0;
  events::GroupId peer = 0;
  uint32_t peer_rank = 0;
  uint32_t tag = 0;
  uint64_t bytes = 0;
  // Of its event, which is a send's beginning and any other's end.
  events::LocationId location = 0;
  events::Ticks time = 0;
  // The call that completed it, and when. That is 0 for a send that never was.
  Call call{};
  events::Ticks done = 0;

  // The call that began it. MPI matches in this order, and `serial` breaks ties.
  struct Posting {
    events::LocationId location = 0;
    events::Ticks start = 0;
    events::Ticks end = 0;
    uint64_t serial = 0;
  } posted{};

  auto channel() const {
    return side == Side::receives ? std::tuple(communicator, peer, process, tag)
                                  : std::tuple(communicator, process, peer, tag);
  }
  auto key() const { return std::tuple(channel(), posted.start, posted.serial); }
};

class MessageMatcher {
 public:
  // One of the two may be null. Unless it is certain, MPI may have matched each with a neighbour of the
  // other.
  using MessageReceiver =
      std::function<void(const MessageEnd* send, const MessageEnd* receive, bool is_certain)>;

  MessageMatcher(const events::Definitions& definitions, const std::filesystem::path& scratch);

  const events::Definitions& definitions() const { return definitions_; }
  // Once every log has finished.
  void match_messages(const MessageReceiver& receive);
  void match_collectives(const std::function<void(std::span<const MessageEnd>)>& receive);

 private:
  friend class MessageLog;

  const events::Definitions& definitions_;
  const std::filesystem::path scratch_;
  std::unordered_map<events::LocationId, events::GroupId> process_of_;
  std::mutex mutex_;
  ExternalSorter<MessageEnd> sends_;
  ExternalSorter<MessageEnd> receives_;
  ExternalSorter<MessageEnd> collectives_;
};

// Picks the ends out of one process's events, whose locations may come in any order. Each thread may have
// one.
class MessageLog {
 public:
  MessageLog(MessageMatcher& matcher, events::GroupId process) : matcher_(matcher), process_(process) {}

  // False for a message to or from a rank that its communicator does not have.
  template <class FindCall>
  bool add(events::LocationId location, const events::Event& event, FindCall find_call) {
    if (std::holds_alternative<events::Enter>(event.what) ||
        (std::holds_alternative<events::Leave>(event.what) && posting_.empty()))
      return true;
    return add_to_call(location, event, find_call());
  }
  void finish();

 private:
  struct Begun {
    MessageEnd end;
    std::optional<uint64_t> request;
  };

  struct Closing {
    events::Ticks time = 0;
    Call call{};
    // Without one, the request was cancelled or is a send's.
    std::optional<MessageEnd> end{};
    bool is_cancelled = false;
  };

  bool add_to_call(events::LocationId location, const events::Event& event, const Call& call);
  std::optional<events::GroupId> peer_of(uint32_t communicator, uint32_t rank);
  void add_collective(MessageEnd end, const events::Collective& collective);
  void end_posting(events::LocationId location, events::Ticks time);
  void open_request(uint64_t request, const MessageEnd& begun);
  void close_request(uint64_t request, const Closing& closing);
  void submit(const MessageEnd& end);
  void pass_on();

  void join(MessageEnd begun, Closing closing);

  MessageMatcher& matcher_;
  const events::GroupId process_;
  Peers peers_;
  uint64_t serial_ = 0;
  events::Ticks first_pause_ = UINT64_MAX;
  // Those whose call has not returned.
  std::vector<Begun> posting_;
  // Sends that may yet be cancelled, and the beginnings of receives and collectives.
  std::unordered_map<uint64_t, MessageEnd> open_;
  // Those that a thread that is yet to come may have begun.
  std::unordered_map<uint64_t, Closing> closed_early_;
  std::vector<MessageEnd> batch_;
};

// Both, for a trace that is read a location at a time.
class TraceMessages {
 public:
  TraceMessages(const events::Definitions& definitions, const std::filesystem::path& scratch)
      : matcher_(definitions, scratch) {}

  void begin_location(const events::Location& location);
  bool add(const events::Event& event) {
    if (std::holds_alternative<events::Enter>(event.what)) call_start_ = event.time;
    return log_->add(location_, event, [this] { return Call{call_start_}; });
  }
  void match(const MessageMatcher::MessageReceiver& receive);

 private:
  MessageMatcher matcher_;
  std::map<events::GroupId, MessageLog> logs_;
  MessageLog* log_ = nullptr;
  events::LocationId location_ = 0;
  events::Ticks call_start_ = 0;
};

}  // namespace gpuprof::flows
