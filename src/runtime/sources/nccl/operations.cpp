#include "runtime/sources/nccl/operations.hpp"

#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "common/file.hpp"
#include "common/hash.hpp"
#include "common/text.hpp"
#include "runtime/core/session.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/output/calls.hpp"
#include "runtime/sources/constructs/address_table.hpp"

namespace gpuprof::runtime::nccl {
namespace {

// Such as ncclFloat32. NCCL has no name for its unsigned byte.
uint64_t size_of(const char* type) {
  const char* const bits = type != nullptr ? std::strpbrk(type, "123456789") : nullptr;
  return bits != nullptr ? std::strtoul(bits, nullptr, 10) / 8 : 1;
}

uint32_t call_named(std::string_view function) {
  static AddressTable<6> calls;
  auto* const slot = calls.slot_of(hash_of(function) | 1U);
  if (slot != nullptr && slot->value != 0) return slot->value;
  const uint32_t id =
      declare_call(current_session()->spool(), std::string(events::kNcclPrefix).append(function),
                   events::Paradigm::library, events::RegionRole::wrapper);
  if (slot != nullptr) slot->value = id;
  return id;
}

uint64_t id_of_operation(const std::array<uint64_t, 4>& parts) {
  return hash_of(object_bytes(parts), 0) | 1U;
}

}  // namespace

Communicator::Communicator(uint64_t id, const char* name, int ranks, int rank)
    : id_(id), rank_(rank), sends_(ranks), receives_(ranks) {
  std::array<char, 17> digits{};
  std::snprintf(digits.data(), digits.size(), "%016" PRIx64, id);
  const std::string label = name != nullptr && *name != '\0' ? std::string(name) + " " : "";
  channel::Sender& spool = current_session()->spool();
  current_session()->take_part();
  text_ = id_of_text(spool, label + digits.data() + " (" + counted(ranks, "rank") + ")");
  record("init", 0, 0);
}

// As NCCL's own benchmarks count it, an operation's size is that of the larger buffer.
void Communicator::record(const Collective& collective) const {
  const std::string_view function = collective.function;
  const bool counts_one_part = function == "AllGather" || function == "ReduceScatter";
  record(collective.function,
         collective.count * size_of(collective.type) * (counts_one_part ? sends_.size() : 1),
         id_of_operation({id_, hash_of(function), collective.number, UINT64_MAX}));
}

void Communicator::record(const PointToPoint& message) {
  const auto peer = static_cast<uint64_t>(message.peer);
  if (peer >= sends_.size()) return;
  const bool sends = std::string_view(message.function) == "Send";
  record(message.function, message.count * size_of(message.type),
         sends ? id_of_operation({id_, rank_, peer, sends_[peer]++})
               : id_of_operation({id_, peer, rank_, receives_[peer]++}));
}

void Communicator::record(const char* function, uint64_t bytes, uint64_t operation) const {
  if (!hooks_are_on()) return;
  OpenCall::enter(call_named(function))
      .leave(std::array{events::kCommunicator(text_), events::kBytesMoved(bytes),
                        events::kCommunicatorRank(rank_),
                        operation != 0 ? events::kOperation(operation) : events::AttributeValue()});
}

}  // namespace gpuprof::runtime::nccl
