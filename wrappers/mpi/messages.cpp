#include "mpi/messages.hpp"

#include <unordered_map>

#include "mpi/communicators.hpp"

namespace gpuprof::mpi {
namespace {

using spool::MpiAction;
using spool::MpiEvent;

struct Matches {
  std::mutex mutex;
  std::unordered_map<MPI_Message, Operation> receives;
};

// Never destroyed, as exit handlers may call MPI.
Matches& matches = *new Matches;

}  // namespace

uint64_t bytes_received(const MPI_Status& status) noexcept {
  return guarded([&]() -> uint64_t {
    int bytes = 0;
    GPUPROF_MPI(Get_count, &status, MPI_BYTE, &bytes);
    if (bytes != MPI_UNDEFINED) return bytes;
    MPI_Count many_bytes = 0;
    GPUPROF_MPI(Get_elements_x, &status, MPI_BYTE, &many_bytes);
    return many_bytes;
  });
}

uint64_t bytes_of(MPI_Count count, MPI_Datatype type) noexcept {
  if (count <= 0 || type == MPI_DATATYPE_NULL) return 0;
  // Asking MPI takes as long as recording the message.
  if (type == MPI_DOUBLE) return count * sizeof(double);
  if (type == MPI_FLOAT) return count * sizeof(float);
  if (type == MPI_INT) return count * sizeof(int);
  if (type == MPI_BYTE || type == MPI_CHAR) return count;
  return guarded([&] {
    MPI_Count size = 0;
    GPUPROF_MPI(Type_size_x, type, &size);
    return static_cast<uint64_t>(count) * static_cast<uint64_t>(size);
  });
}

Operation outgoing(MPI_Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) noexcept {
  if (peer < 0 || tag < 0 || count < 0 || type == MPI_DATATYPE_NULL) return {};
  const std::optional<Shape> shape = shape_of(comm);
  if (!shape || peer >= shape->peers) return {};
  return MpiEvent{.action = MpiAction::start_send,
                  .communicator = shape->index,
                  .peer = static_cast<uint32_t>(peer),
                  .tag = static_cast<uint32_t>(tag),
                  .sent = bytes_of(count, type)};
}

Operation incoming(int peer, MPI_Comm comm) noexcept {
  const std::optional<Shape> shape = peer != MPI_PROC_NULL ? shape_of(comm) : std::nullopt;
  if (!shape) return {};
  return MpiEvent{.action = MpiAction::start_receive, .communicator = shape->index};
}

void note_send(Operation send) noexcept {
  if (!send) return;
  send->action = MpiAction::send;
  rank::record(*send);
}

void note_receive(Operation receive, const MPI_Status& status) noexcept {
  if (receive) record_arrival(MpiAction::receive, *receive, status);
}

void record_arrival(MpiAction action, MpiEvent& receive, const MPI_Status& status) noexcept {
  receive.action = action;
  receive.peer = status.MPI_SOURCE;
  receive.tag = status.MPI_TAG;
  receive.received = bytes_received(status);
  rank::record(receive);
}

void note_match(MPI_Message message, const Operation& receive) noexcept {
  if (!receive) return;
  const auto lock = lock_if_needed(matches.mutex);
  guarded([&] { matches.receives[message] = receive; });
}

Operation take_match(const MPI_Message* message) noexcept {
  if (message == nullptr) return {};
  const auto lock = lock_if_needed(matches.mutex);
  const auto match = matches.receives.extract(*message);
  return match ? match.mapped() : std::nullopt;
}

}  // namespace gpuprof::mpi
