#pragma once

#include <array>
#include <unordered_map>

#include "decode/window_decoder.hpp"
#include "events/process_sink.hpp"
#include "spool/records.hpp"

namespace gpuprof::decode {

// Turns one thread's MPI records into events.
class MpiDecoder {
 public:
  explicit MpiDecoder(const Process& process)
      : communicator_ids_(process.communicator_ids), windows_(process) {}

  void add_operand(const spool::Record& record) {
    operands_ = {record, operands_[0]};
    ++operand_count_;
  }
  // It may add to the attributes of the call's end.
  void decode(const spool::Record& record, uint64_t time, events::LocationSink& output,
              std::vector<events::AttributeValue>& attributes);
  void finish(uint64_t time, events::LocationSink& output) { windows_.finish(time, output); }

 private:
  // False if a pause or a kill has taken a part of it.
  bool take_operands(spool::MpiEvent& event);

  const std::unordered_map<uint32_t, uint32_t>& communicator_ids_;
  WindowDecoder windows_;
  // The latest is the first.
  std::array<spool::Record, 2> operands_{};
  size_t operand_count_ = 0;
};

}  // namespace gpuprof::decode
