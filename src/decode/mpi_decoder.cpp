#include "decode/mpi_decoder.hpp"

#include <utility>

namespace gpuprof::decode {

using spool::MpiAction;
using spool::MpiEvent;

bool MpiDecoder::take_operands(MpiEvent& event) {
  const size_t needed = (event.has_sent() ? 1 : 0) + (event.has_received() ? 1 : 0);
  if (std::exchange(operand_count_, 0) < needed) return false;
  if (needed == 0) return true;
  event.communicator = operands_[0].subject() >> 32U;
  if (!event.is_of_window()) {
    const auto id = communicator_ids_.find(event.communicator);
    if (id == communicator_ids_.end()) return false;
    event.communicator = id->second;
  }
  event.peer = static_cast<uint32_t>(operands_[0].subject());
  event.sent = operands_[needed - 1].detail;
  event.received = operands_[0].detail;
  return true;
}

void MpiDecoder::decode(const spool::Record& record, uint64_t time, events::LocationSink& output,
                        std::vector<events::AttributeValue>& attributes) {
  using events::Collective, events::Message, events::Request;
  MpiEvent event{.action = static_cast<MpiAction>(record.subject() >> 32U),
                 .tag = static_cast<uint32_t>(record.subject()),
                 .request = record.detail};
  if (!take_operands(event)) return;
  const auto& [action, comm, peer, tag, sent, received, request] = event;
  const auto operation = static_cast<events::CollectiveOperation>(tag);
  switch (action) {
    case MpiAction::send:
      return output.add({time, Message{true, comm, peer, tag, sent}});
    case MpiAction::receive:
      return output.add({time, Message{false, comm, peer, tag, received}});
    case MpiAction::start_send:
      return output.add({time, Message{true, comm, peer, tag, sent, request}});
    case MpiAction::complete_send:
      return output.add({time, Request{Request::Step::send_completed, request}});
    case MpiAction::start_receive:
      return output.add({time, Request{Request::Step::receive_posted, request}});
    case MpiAction::complete_receive:
      return output.add({time, Message{false, comm, peer, tag, received, request}});
    case MpiAction::start_collective:
      return output.add({time, Request{Request::Step::collective_posted, request}});
    case MpiAction::complete_collective:
      return output.add({time, Collective{operation, comm, peer, sent, received, request}});
    case MpiAction::begin_blocking_collective:
      return output.add({time, events::CollectiveBegin{}});
    case MpiAction::end_blocking_collective:
      return output.add({time, Collective{operation, comm, peer, sent, received}});
    case MpiAction::test_in_vain:
      return output.add({time, Request{Request::Step::tested, request}});
    case MpiAction::cancel:
      return output.add({time, Request{Request::Step::cancelled, request}});
    case MpiAction::complete_unmeasured_receive:
      return output.add(
          {time, Message{false, comm, peer, tag, received, request}, std::array{events::kBytesAtMost(1)}});
    case MpiAction::begin_window_collective:
    case MpiAction::access_window:
    case MpiAction::synchronise_window:
      return windows_.decode(event, time, output, attributes);
    case MpiAction::start_bundle:
      return;
  }
}

}  // namespace gpuprof::decode
