#include "analysis/flows/messages.hpp"

#include <utility>

#include "common/overloaded.hpp"

namespace gpuprof::flows {
namespace {

using namespace events;
using Side = MessageEnd::Side;

constexpr size_t kSorterBytes = size_t{16} << 20U;
constexpr size_t kBatch = 256;
// Beyond these, a request is taken to begin where it ends.
constexpr size_t kMaxOpenRequests = 65'536;

// The n-th collective of each rank on a communicator is the same one.
struct Numbered {
  MessageEnd end;
  uint64_t number;

  auto collective() const { return std::tuple(end.communicator, number); }
  auto key() const { return std::tuple(collective(), end.process); }
};

// One side's ends in their order. MPI knows none between two threads whose calls overlap.
class OrderedEnds {
 public:
  explicit OrderedEnds(ExternalSorter<MessageEnd>& sorter) : sorter_(sorter) {
    sorter.finish();
    pop();
  }

  const MessageEnd* front() const { return front_ ? &*front_ : nullptr; }
  // The one after it in its channel.
  const MessageEnd* next() const {
    const MessageEnd* const next = sorter_.front();
    return front_ && next != nullptr && next->channel() == front_->channel() ? next : nullptr;
  }
  bool has_certain_place() const {
    return !front_ || (!overlap(latest_, front_->posted) &&
                       (next() == nullptr || !overlap(front_->posted, next()->posted)));
  }

  void pop() {
    if (next() == nullptr) {
      latest_ = {};
    } else if (front_ && front_->posted.end >= latest_.end) {
      latest_ = front_->posted;
    }
    front_.reset();
    if (sorter_.front() == nullptr) return;
    front_ = *sorter_.front();
    sorter_.pop();
  }

 private:
  static bool overlap(const MessageEnd::Posting& first, const MessageEnd::Posting& second) {
    return first.location != second.location && second.start < first.end;
  }

  ExternalSorter<MessageEnd>& sorter_;
  std::optional<MessageEnd> front_;
  // Of the channel's earlier ones, the call that returned last.
  MessageEnd::Posting latest_;
};

}  // namespace

MessageMatcher::MessageMatcher(const Definitions& definitions, const std::filesystem::path& scratch)
    : definitions_(definitions),
      scratch_(scratch),
      sends_(scratch, kSorterBytes),
      receives_(scratch, kSorterBytes),
      collectives_(scratch, kSorterBytes) {
  for (const Location& location : definitions.locations)
    process_of_[location.id] = definitions.process_of(location);
}

void MessageMatcher::match_messages(const MessageReceiver& receiver) {
  OrderedEnds sends(sends_);
  OrderedEnds receives(receives_);
  while (sends.front() != nullptr || receives.front() != nullptr) {
    const MessageEnd* const send = sends.front();
    const MessageEnd* const receive = receives.front();
    if (receive == nullptr || (send != nullptr && send->channel() < receive->channel())) {
      receiver(send, nullptr, true);
      sends.pop();
      continue;
    }
    const bool may_lack_some = send != nullptr && (send->follows_pause || receive->follows_pause);
    if (send == nullptr || receive->channel() < send->channel() ||
        ((definitions_.has_gap || may_lack_some) && receive->time < send->posted.start)) {
      receiver(nullptr, receive, true);
      receives.pop();
      continue;
    }
    // After a pause the two sides may be out of step, unless no other send can have been this one's.
    const bool has_rival =
        may_lack_some && sends.next() != nullptr && sends.next()->posted.start < receive->time;
    receiver(send, receive, sends.has_certain_place() && receives.has_certain_place() && !has_rival);
    sends.pop();
    receives.pop();
  }
}

void MessageMatcher::match_collectives(const std::function<void(std::span<const MessageEnd>)>& receive) {
  ExternalSorter<Numbered> numbered(scratch_, kSorterBytes);
  collectives_.finish();
  for (std::optional<Numbered> last; collectives_.front() != nullptr; collectives_.pop()) {
    const MessageEnd& end = *collectives_.front();
    last = Numbered{end, last && last->end.channel() == end.channel() ? last->number + 1 : 0};
    numbered.add(*last);
  }
  numbered.finish();
  for (std::vector<MessageEnd> members; numbered.front() != nullptr; members.clear()) {
    for (const auto collective = numbered.front()->collective();
         numbered.front() != nullptr && numbered.front()->collective() == collective; numbered.pop())
      members.push_back(numbered.front()->end);
    receive(members);
  }
}

bool MessageLog::add_to_call(LocationId location, const Event& event, const Call& call) {
  const auto here = [&] {
    return MessageEnd{.side = Side::takes_part,
                      .follows_pause = event.time >= first_pause_,
                      .process = process_,
                      .location = location,
                      .time = event.time,
                      .call = call,
                      .done = event.time,
                      .posted = {location, call.start, event.time, serial_++}};
  };
  bool is_sound = true;
  std::visit(
      Overloaded{
          [&](const Message& message) {
            const std::optional<GroupId> peer = peer_of(message.communicator, message.peer_rank);
            is_sound = peer.has_value();
            if (!peer) return;
            MessageEnd end = here();
            end.side = message.is_send ? Side::sends : Side::receives;
            std::tie(end.communicator, end.peer, end.peer_rank, end.tag, end.bytes) =
                std::tie(message.communicator, *peer, message.peer_rank, message.tag, message.bytes);
            end.has_room = event.attributes.find(kBytesAtMost).has_value();
            if (message.is_send) return posting_.push_back({end, message.request});
            end_posting(location, event.time);
            message.request ? close_request(*message.request, {event.time, call, end}) : submit(end);
          },
          [&](const Request& request) {
            if (request.step <= Request::Step::collective_posted)
              return posting_.push_back({here(), request.id});
            end_posting(location, event.time);
            if (request.step != Request::Step::tested)
              close_request(request.id, {event.time, call, {}, request.step == Request::Step::cancelled});
          },
          [&](const Collective& collective) { add_collective(here(), collective); },
          [&](const Leave& /*leave*/) { end_posting(location, event.time); },
          [&](const Recording& /*recording*/) { first_pause_ = std::min(first_pause_, event.time); },
          [](const auto& /*other*/) {}},
      event.what);
  return is_sound;
}

std::optional<GroupId> MessageLog::peer_of(uint32_t communicator, uint32_t rank) {
  return peers_.find(matcher_.definitions_, communicator, rank, process_, [this](LocationId member) {
    const auto found = matcher_.process_of_.find(member);
    return found != matcher_.process_of_.end() ? std::optional(found->second) : std::nullopt;
  });
}

void MessageLog::add_collective(MessageEnd end, const Collective& collective) {
  end_posting(end.location, end.time);
  const auto& communicators = matcher_.definitions_.communicators;
  const auto communicator = communicators.find(collective.communicator);
  end.kind = collective.kind();
  end.communicator = collective.communicator;
  const bool has_waits = end.kind != CollectiveKind::other && communicator != communicators.end() &&
                         !communicator->second.is_self;
  if (collective.root_rank == Collective::kSelf ||
      peer_of(collective.communicator, collective.root_rank) == process_)
    end.side = Side::is_root;
  if (collective.request)
    return close_request(*collective.request,
                         {end.time, end.call, has_waits ? std::optional(end) : std::nullopt});
  if (has_waits) submit(end);
}

void MessageLog::end_posting(LocationId location, Ticks time) {
  std::erase_if(posting_, [&](Begun begun) {
    if (begun.end.location != location) return false;
    begun.end.posted.end = time;
    begun.end.done = time != UINT64_MAX ? time : 0;
    begun.request ? open_request(*begun.request, begun.end) : submit(begun.end);
    return true;
  });
}

void MessageLog::open_request(uint64_t request, const MessageEnd& begun) {
  if (const auto early = closed_early_.find(request);
      early != closed_early_.end() && early->second.time >= begun.time)
    return join(begun, closed_early_.extract(early).mapped());
  if (const auto earlier = open_.extract(request)) join(earlier.mapped(), {});
  if (open_.size() == kMaxOpenRequests) return join(begun, {});
  open_.emplace(request, begun);
}

void MessageLog::close_request(uint64_t request, const Closing& closing) {
  if (const auto begun = open_.extract(request)) return join(begun.mapped(), closing);
  const bool is_kept =
      closed_early_.size() < kMaxOpenRequests && closed_early_.try_emplace(request, closing).second;
  if (!is_kept && closing.end) submit(*closing.end);
}

void MessageLog::join(MessageEnd begun, Closing closing) {
  std::tie(begun.call, begun.done) = std::pair(closing.time != 0 ? closing.call : begun.call, closing.time);
  if (begun.side == Side::sends && !closing.is_cancelled) submit(begun);
  if (!closing.end) return;
  if (begun.side != Side::sends) closing.end->posted = begun.posted;
  submit(*closing.end);
}

void MessageLog::submit(const MessageEnd& end) {
  batch_.push_back(end);
  if (batch_.size() == kBatch) pass_on();
}

void MessageLog::pass_on() {
  const std::lock_guard lock(matcher_.mutex_);
  for (const MessageEnd& end : batch_)
    (end.side == Side::sends      ? matcher_.sends_
     : end.side == Side::receives ? matcher_.receives_
                                  : matcher_.collectives_)
        .add(end);
  batch_.clear();
}

void MessageLog::finish() {
  while (!posting_.empty()) end_posting(posting_.front().end.location, UINT64_MAX);
  for (const auto& [request, begun] : std::exchange(open_, {})) join(begun, {});
  for (const auto& [request, closing] : std::exchange(closed_early_, {})) {
    if (closing.end) submit(*closing.end);
  }
  pass_on();
}

void TraceMessages::begin_location(const Location& location) {
  const GroupId process = matcher_.definitions().process_of(location);
  log_ = &logs_.try_emplace(process, matcher_, process).first->second;
  location_ = location.id;
}

void TraceMessages::match(const MessageMatcher::MessageReceiver& receive) {
  for (auto& [process, log] : logs_) log.finish();
  matcher_.match_messages(receive);
}

}  // namespace gpuprof::flows
