#include "trace/merge/thread_converter.hpp"

#include <bit>

#include "trace/conventions.hpp"
#include "trace/merge/region_records.hpp"

namespace gpuprof::trace {

using spool::Record;
using spool::RecordKind;

ThreadConverter::ThreadConverter(const Process& process, const spool::Thread& thread,
                                 events::LocationId location, EventWriter& writer)
    : process_(process),
      thread_(thread),
      location_(location),
      writer_(writer),
      clock_(process.clock),
      regions_(process.facts, process.symboliser, process.tables),
      stack_(*this),
      mpi_(process.communicators, writer),
      is_alive_(thread.index == 0) {}

void ThreadConverter::convert(std::span<const Record> records) {
  for (const Record& record : records) {
    const uint64_t ticks = record.time >= pause_ticks_ ? pass_pauses(record.time) : record.time;
    regions_.move_to(ticks);
    convert(record, clock_.nanoseconds(ticks));
  }
  process_.matcher.add_launches(launches_);
  launches_.clear();
}

void ThreadConverter::convert(const Record& record, uint64_t time) {
  if (nest_record(record, time, thread_.stack_top, regions_, stack_)) return;
  switch (record.kind()) {
    case RecordKind::call_enter:
      return enter_call(record, time);
    case RecordKind::call_leave:
      return leave_call(record.outcome(), time);
    case RecordKind::wait:
      wait_ = process_.waits.find(record.subject(), static_cast<uint32_t>(record.detail));
      return;
    case RecordKind::user_counter:
      stack_.settle();
      return writer_.write_metric(time, regions_.user_counter(record.subject()),
                                  std::bit_cast<double>(record.detail));
    case RecordKind::mpi_operand:
      return mpi_.add_operand(record);
    case RecordKind::mpi_event:
      stack_.settle();
      return mpi_.write(record, time);
    case RecordKind::thread_begin:
      return mark_life(record.time, true);
    case RecordKind::thread_end:
      stack_.leave_all(time, true);
      return mark_life(record.time, false);
    default:
      return;
  }
}

void ThreadConverter::enter(uint64_t time, uint32_t region) {
  writer_.write(OTF2_EvtWriter_Enter, time, region);
}

void ThreadConverter::leave(uint64_t time, uint32_t region) {
  writer_.write(OTF2_EvtWriter_Leave, time, region);
}

void ThreadConverter::counts(uint64_t time, uint32_t metric, std::span<const uint64_t> values) {
  count_types_.resize(values.size(), OTF2_TYPE_UINT64);
  counts_.clear();
  for (const uint64_t value : values) counts_.push_back({.unsigned_int = value});
  writer_.write_without_attributes(OTF2_EvtWriter_Metric, time, metric, counts_.size(), count_types_.data(),
                                   counts_.data());
}

ThreadConverter::Tally ThreadConverter::finish() {
  const uint64_t end = process_.facts.last_ticks();
  if (pass_pauses(end) < end) write_pause(pause_ticks_, end);
  next_pause_ = process_.facts.pauses.size();
  pause_ticks_ = UINT64_MAX;
  stack_.leave_all(clock_.nanoseconds(end), false);
  mark_life(end, false);
  tally_.repairs = stack_.repairs();
  tally_.splits = stack_.splits();
  return tally_;
}

// Writes the pauses that are over by `ticks`. A record inside a pause ends something that began before it,
// and is moved to the pause's start.
uint64_t ThreadConverter::pass_pauses(uint64_t ticks) {
  const std::vector<TimeSpan>& pauses = process_.facts.pauses;
  for (; next_pause_ < pauses.size() && pauses[next_pause_].last <= ticks; ++next_pause_)
    write_pause(pauses[next_pause_].first, pauses[next_pause_].last);
  pause_ticks_ = next_pause_ < pauses.size() ? pauses[next_pause_].first : UINT64_MAX;
  return std::min(ticks, pause_ticks_);
}

void ThreadConverter::write_pause(uint64_t first_ticks, uint64_t last_ticks) {
  if (!is_alive_) return;
  const uint64_t start = clock_.nanoseconds(std::max(first_ticks, birth_ticks_));
  const uint64_t end = clock_.nanoseconds(last_ticks);
  stack_.settle();
  writer_.write(OTF2_EvtWriter_MeasurementOnOff, start, OTF2_MEASUREMENT_OFF);
  stack_.visit(regions_.pause(), start, end);
  writer_.write(OTF2_EvtWriter_MeasurementOnOff, end, OTF2_MEASUREMENT_ON);
}

// The main thread has the program's begin and end instead.
void ThreadConverter::mark_life(uint64_t ticks, bool begins) {
  if (thread_.index == 0 || is_alive_ == begins) return;
  if (!begins && ticks > pause_ticks_) write_pause(pause_ticks_, ticks);
  is_alive_ = begins;
  birth_ticks_ = ticks;
  if (begins) writer_.attach(kThreadId, thread_.tid);
  writer_.write(begins ? OTF2_EvtWriter_ThreadBegin : OTF2_EvtWriter_ThreadEnd, clock_.nanoseconds(ticks),
                ProcessLayout::kThreadCommunicator, OTF2_UNDEFINED_UINT64);
}

void ThreadConverter::enter_call(const Record& record, uint64_t time) {
  const HostRegion& call = regions_.call(record.call());
  const std::optional<uint32_t> line = prepare_call(record, time, regions_, stack_);
  if (call.is_mpi) return stack_.enter_call(call.region, time);

  const auto correlation = static_cast<uint32_t>(record.detail);
  const bool has_work = process_.matcher.has_work(correlation);
  if (has_work || call.issues_work) writer_.attach(kCorrelation, correlation);
  if (line) writer_.attach(kSourceLine, OTF2_TYPE_SOURCE_CODE_LOCATION, {.sourceCodeLocationRef = *line});
  stack_.enter_call(call.region, time);
  if (!has_work && !call.issues_work) return;
  const uint64_t callsite = stack_.path_hash();
  writer_.write(OTF2_EvtWriter_ParameterUnsignedInt, time, kCallsiteId, callsite);
  call_lacks_work_ = !process_.matcher.has_record(correlation);
  tally_.unanswered_launches = call_lacks_work_ ? tally_.unanswered_launches + 1 : 0;
  if (has_work) {
    launches_.push_back({correlation, line.value_or(Launch::kNoLine), record.time, writer_.last_time(),
                         callsite, location_, call.issues_work});
  }
}

void ThreadConverter::leave_call(spool::CallOutcome outcome, uint64_t time) {
  if (std::exchange(call_lacks_work_, false) && outcome != spool::CallOutcome::unknown) {
    --tally_.unanswered_launches;
    tally_.launches_without_work += outcome == spool::CallOutcome::issued_work ? 1 : 0;
  }
  const std::optional<WaitTarget> wait = std::exchange(wait_, std::nullopt);
  if (!stack_.prepare_to_leave_call(time)) return;
  if (wait) writer_.attach(kWaitedFor, wait->correlation);
  if (wait && wait->stream) writer_.attach(kStream, OTF2_TYPE_LOCATION, {.locationRef = *wait->stream});
  stack_.leave_call(time);
}

}  // namespace gpuprof::trace
