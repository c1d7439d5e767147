#pragma once

#include <memory>

#include "decode/host_regions.hpp"
#include "decode/launches.hpp"
#include "decode/mpi_decoder.hpp"
#include "decode/range_decoder.hpp"
#include "decode/sampled_thread.hpp"
#include "decode/team_decoder.hpp"

namespace gpuprof::decode {

// Turns one thread's records into events.
class ThreadDecoder {
 public:
  ThreadDecoder(Process& process, const spool::Thread& thread, events::LocationId location,
                events::LocationSink& output, LaunchLog& launches, RegionStack::Fibers& fibers,
                std::function<void(const RangeEdge&)> ranges);

  void decode(const spool::Record& record, uint64_t time) {
    using spool::RecordKind;
    regions_.move_to(record.time);
    if (record.kind() == RecordKind::function_enter) {
      const HostRegion& function = regions_.function_at(record.subject());
      stack_.enter_function(function.region, record.detail, function.is_part, time);
    } else if (record.kind_and_subject == spool::Record::pack(RecordKind::function_leave, 0)) {
      stack_.leave_function(record.detail, time);
    } else {
      decode_other(record, time);
    }
  }
  // One of the thread's samples' records, which come in the order of time among its own.
  void decode_sample(const spool::Record& record, uint64_t time);

  // A record inside a pause ends something that began before it, and is moved to its start.
  void decode_in_pause(const spool::Record& record, uint64_t start, uint64_t time);
  // Once it is over.
  void pass_pause(uint64_t start, uint64_t end);
  // Leaves what is still open. Returns the thread's name.
  std::string finish(uint64_t time, Tally& tally);

  // For when the symboliser has learned of another module.
  void forget_addresses() {
    regions_.forget_addresses();
    if (sampled_) sampled_->forget_addresses();
  }
  bool has_ended() const { return !is_alive_ && birth_ != 0; }

 private:
  void decode_other(const spool::Record& record, uint64_t time);
  void begin_program();
  SampledThread::CallSite prepare_sampled_call(const spool::Record& entry);
  void enter_call(const spool::Record& record, uint64_t time);
  void leave_call(spool::CallOutcome outcome, uint64_t time);
  void enter_label(const spool::Record& record, uint64_t time);
  void leave_label(const HostRegion& label, uint64_t time);
  void close_label(const HostRegion& region);
  void note_wait(const spool::Record& record);
  void note_start_up(const spool::Record& record, uint64_t time);
  void note_open_function(const spool::Record& record, uint64_t time);
  void mark_life(uint64_t time, bool begins, events::Attributes usage = {});

  Process& process_;
  const spool::Thread thread_;
  const events::LocationId location_;
  // Null unless the process is sampled. It is then the output.
  const std::unique_ptr<SampledThread> sampled_;
  events::LocationSink& output_;
  LaunchLog& launches_;
  HostRegions regions_;
  RegionStack stack_;
  MpiDecoder mpi_;
  TeamDecoder teams_;
  // Those that are open and name their kernels.
  std::vector<const HostRegion*> labels_;

  // For the next call that is entered or left.
  std::vector<events::AttributeValue> attributes_;
  uint32_t hidden_calls_ = 0;
  std::optional<uint32_t> open_launch_;
  // NCCL reports its operations after the launch of their kernel.
  std::optional<uint32_t> last_launch_;
  std::vector<RegionStack::OpenFunction> open_functions_;
  std::optional<uint64_t> end_of_pause_;
  bool is_alive_;
  // It has a buffer, whose records tell of its end.
  bool has_records_ = false;
  uint64_t birth_ = 0;
};

}  // namespace gpuprof::decode
