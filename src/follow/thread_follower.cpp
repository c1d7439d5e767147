#include "follow/thread_follower.hpp"

#include <bit>
#include <utility>

#include "trace/merge/region_records.hpp"

namespace gpuprof::follow {
namespace {

using spool::Record;
using spool::RecordKind;

// A busy thread's first records may come before its description.
spool::Thread described(const trace::ProcessFacts& facts, uint32_t index) {
  return facts.threads.contains(index) ? facts.threads.at(index) : spool::Thread{index, 0, UINT64_MAX};
}

}  // namespace

ThreadFollower::ThreadFollower(LiveProcess& process, GpuFollower& gpu, uint32_t index,
                               profile::LocationIndex location)
    : process_(process),
      gpu_(gpu),
      thread_(described(process.facts, index)),
      location_(location),
      regions_(process.facts, process.symboliser, process.tables),
      stack_(*this),
      is_alive_(index == 0) {}

void ThreadFollower::fold(const Record& record, uint64_t time) {
  regions_.move_to(record.time);
  if (trace::nest_record(record, time, thread_.stack_top, regions_, stack_)) return;
  switch (record.kind()) {
    case RecordKind::call_enter:
      return enter_call(record, time);
    case RecordKind::call_leave:
      if (const auto launch = std::exchange(open_launch_, std::nullopt);
          launch && record.outcome() != spool::CallOutcome::issued_work)
        gpu_.excuse_launch(*launch);
      if (const auto wait = std::exchange(wait_, std::nullopt); stack_.prepare_to_leave_call(time)) {
        awaited_ = wait;
        stack_.leave_call(time);
      }
      return;
    case RecordKind::wait:
      wait_ = gpu_.awaited(record.subject(), static_cast<uint32_t>(record.detail));
      return;
    case RecordKind::user_counter:
      stack_.settle();
      return process_.add_value(location_, time, regions_.user_counter(record.subject()),
                                std::bit_cast<double>(record.detail));
    case RecordKind::mpi_operand:
      if (!operand_) operand_ = record;
      return;
    case RecordKind::mpi_event:
      return fold_message(record, time);
    case RecordKind::thread_begin:
      if (!std::exchange(is_alive_, true)) birth_ = time;
      return;
    case RecordKind::thread_end:
      stack_.leave_all(time, true);
      is_alive_ = thread_.index == 0;
      return;
    default:
      return;
  }
}

void ThreadFollower::enter_call(const Record& record, uint64_t time) {
  const trace::HostRegion& call = regions_.call(record.call());
  const std::optional<uint32_t> line = trace::prepare_call(record, time, regions_, stack_);
  const auto correlation = static_cast<uint32_t>(record.detail);
  const bool launches = call.issues_work || (!call.is_mpi && gpu_.has_work(correlation));
  if (launches) link_ = {.correlation = correlation, .source_line = line};
  stack_.enter_call(call.region, time);
  if (!launches) return;
  open_launch_ = correlation;
  process_.add(location_, {time, events::Parameter{events::ParameterKind::callsite, stack_.path_hash()}});
  gpu_.add_launch({correlation, line.value_or(trace::Launch::kNoLine), record.time, time, stack_.path_hash(),
                   location_, call.issues_work});
}

// Of MPI's events a profile needs only what was sent to whom. A collective's first operand is what it sent.
void ThreadFollower::fold_message(const Record& record, uint64_t time) {
  const spool::MpiEvent event{.action = static_cast<spool::MpiAction>(record.subject() >> 32U)};
  const std::optional<Record> operand = std::exchange(operand_, std::nullopt);
  if (!operand || !event.has_sent()) return;
  const auto communicator = static_cast<uint32_t>(operand->subject() >> 32U);
  const auto peer = static_cast<uint32_t>(operand->subject());
  stack_.settle();
  if (event.ends_collective()) {
    process_.add(location_, {time, events::Collective{events::CollectiveKind::other, communicator, peer,
                                                      operand->detail}});
  } else {
    process_.add(location_, {time, events::Message{true, communicator, peer, 0, operand->detail}});
  }
}

void ThreadFollower::pass_pause(uint64_t start, uint64_t end) {
  if (is_alive_) stack_.visit(regions_.pause(), std::max(start, birth_), end);
}

void ThreadFollower::finish(uint64_t time) {
  stack_.leave_all(time, false);
  if (thread_.index == 0) process_.add(location_, {time, events::Other{}});
  process_.folder.rename_location(location_,
                                  regions_.name_of_thread(described(process_.facts, thread_.index)));
}

void ThreadFollower::enter(uint64_t time, uint32_t region) {
  process_.add(location_, {time, events::Enter{region, std::exchange(link_, {})}});
}

void ThreadFollower::leave(uint64_t time, uint32_t region) {
  process_.add(location_, {time, events::Leave{region, std::exchange(awaited_, {})}});
}

void ThreadFollower::counts(uint64_t time, uint32_t metric, std::span<const uint64_t> values) {
  counts_.assign(values.begin(), values.end());
  process_.add(location_, {time, events::MetricSample{metric, counts_}});
}

}  // namespace gpuprof::follow
