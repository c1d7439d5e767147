#include "decode/thread_decoder.hpp"

#include <bit>
#include <utility>

namespace gpuprof::decode {

using spool::Record;
using spool::RecordKind;

ThreadDecoder::ThreadDecoder(Process& process, const spool::Thread& thread, events::LocationId location,
                             events::LocationSink& output, LaunchLog& launches, RegionStack::Fibers& fibers,
                             std::function<void(const RangeEdge&)> ranges)
    : process_(process),
      thread_(thread),
      location_(location),
      sampled_(process.info.sampling ? std::make_unique<SampledThread>(process, output) : nullptr),
      output_(sampled_ ? *sampled_ : output),
      launches_(launches),
      regions_(process),
      stack_(thread, fibers, output_,
             [index = thread.index, ranges = std::move(ranges)](const RegionStack::RangeEdge& edge) {
               ranges({edge.time, uint64_t{index} + 1, edge.number, edge.begins, edge.region, edge.earlier});
             }),
      mpi_(process),
      teams_(process, location, output_, sampled_.get(), regions_, stack_),
      is_alive_(thread.index == 0) {
  if (thread.index == 0) begin_program();
}

void ThreadDecoder::begin_program() {
  // An event must fit in a chunk of OTF2's.
  constexpr size_t kMaxArguments = 100'000;
  const spool::Process& program = process_.info.process;
  std::vector<uint32_t> arguments;
  for (const std::string& argument : program.arguments) {
    if (arguments.size() < kMaxArguments) arguments.push_back(process_.tables.strings.id_of(argument));
  }
  const std::array attributes = {events::kProcessId(program.pid)};
  output_.add({ClockMap(process_.clock).nanoseconds(process_.info.first_ticks()),
               events::ProgramBegin{process_.tables.strings.id_of(program.executable), arguments},
               attributes});
}

// A kind that is not known here is passed over.
void ThreadDecoder::decode_other(const Record& record, uint64_t time) {
  const uint64_t subject = record.subject();
  switch (record.kind()) {
    case RecordKind::function_leave:
      return subject == Record::kTailCallsReturned ? stack_.return_from_tail_calls(record.detail, time)
                                                   : stack_.make_tail_call(subject, record.detail, time);
    case RecordKind::named_enter:
      return stack_.enter_named_function(regions_.function_at(record.function()).region, record.detail,
                                         record.activation(), time);
    case RecordKind::named_leave:
      return stack_.leave_named_function(regions_.function_at(record.function()).region, record.detail, time);
    case RecordKind::open_named_function:
      return open_functions_.push_back(
          {regions_.function_at(record.function()).region, record.detail, record.activation()});
    case RecordKind::open_function:
      return note_open_function(record, time);
    case RecordKind::fiber_root:
      return stack_.note_root(subject, record.detail);
    case RecordKind::context_switch:
      return stack_.note_switch(record.detail, subject);
    case RecordKind::greenlet:
      return stack_.switch_greenlet(subject, record.detail, time);
    case RecordKind::resume:
      return stack_.resume(record.detail, time);
    case RecordKind::stack_in_use:
      return stack_.use_stack(record.detail, time);
    case RecordKind::calls_ended:
      return stack_.resume(record.detail + 1, end_of_pause_.value_or(time));
    case RecordKind::signal_stack:
    case RecordKind::fiber_stack:
      return stack_.declare_stack(
          {record.kind() == RecordKind::fiber_stack ? Stacks::Kind::fiber : Stacks::Kind::signal,
           record.detail, record.detail + subject},
          time);
    case RecordKind::region_enter:
      return enter_label(record, time);
    case RecordKind::region_leave:
      return leave_label(regions_.labelled(subject), time);
    case RecordKind::construct_leave:
      close_label(regions_.call(subject));
      return stack_.leave_construct(regions_.call(subject).region, time);
    case RecordKind::team_begin:
    case RecordKind::last_barrier:
    case RecordKind::team_end:
    case RecordKind::lock:
    case RecordKind::task:
    case RecordKind::thread_tie:
      return teams_.decode(record, time);
    case RecordKind::mark:
      return stack_.visit(regions_.label(subject).id, time, time);
    case RecordKind::cpu_count:
      // What was put off belongs with the earlier counts.
      if (subject == 0) stack_.flush_unless_recent(time);
      return stack_.set_count(regions_.cpu_counters(), process_.info.cpu_events.size(), subject,
                              record.detail);
    case RecordKind::user_counter:
      stack_.flush();
      return output_.add_sample(time, regions_.user_counter(subject), std::bit_cast<double>(record.detail));
    case RecordKind::attribute:
      if (const auto attribute =
              hidden_calls_ == 0 ? regions_.attribute(subject, record.detail) : std::nullopt) {
        std::erase_if(attributes_,
                      [&](const events::AttributeValue& each) { return each.id == attribute->id; });
        attributes_.push_back(*attribute);
      }
      return;
    case RecordKind::call_enter:
      return enter_call(record, time);
    case RecordKind::call_leave:
      if (sampled_ && record.part_of_run() != 0) sampled_->keep_stack_of_part(record.part_of_run());
      return leave_call(record.outcome(), time);
    case RecordKind::wait:
      return note_wait(record);
    case RecordKind::waiting_stream:
      if (const auto stream = attributes_.empty() ? std::nullopt : launches_.location_of(subject))
        attributes_.push_back(events::kWaitingStream(*stream));
      return;
    case RecordKind::start_up:
      return note_start_up(record, time);
    case RecordKind::stack_base:
    case RecordKind::stack_frame:
      return sampled_ ? sampled_->add_call_record(record) : void();
    case RecordKind::mpi_operand:
      return mpi_.add_operand(record);
    case RecordKind::mpi_event:
      stack_.flush();
      return mpi_.decode(record, time, output_, attributes_);
    case RecordKind::thread_begin:
      has_records_ = true;
      return mark_life(time, true);
    case RecordKind::thread_end: {
      teams_.finish(time);
      stack_.leave_all(time, true);
      const std::array usage = {events::kCpuTime(record.detail), events::kTimesBlocked(subject)};
      return mark_life(time, false, subject != 0 ? events::Attributes(usage) : events::Attributes());
    }
    default:
      return;
  }
}

void ThreadDecoder::decode_sample(const Record& record, uint64_t time) {
  if (!sampled_) return;
  const uint64_t flags = record.kind() == RecordKind::sample ? record.subject() : 0;
  if ((flags & spool::Sample::kBegins) != 0) mark_life(time, true);
  sampled_->add_sample_record(record, time);
  if ((flags & spool::Sample::kEnds) != 0 && !has_records_) mark_life(time, false);
}

// No function was entered or left since the pause, or its hook would have looked at the stack.
void ThreadDecoder::note_open_function(const Record& record, uint64_t time) {
  if (record.subject() != 0)
    return open_functions_.push_back({regions_.function_at(record.subject()).region, record.detail});
  const uint64_t since = std::exchange(end_of_pause_, std::nullopt).value_or(time);
  std::ranges::reverse(open_functions_);
  stack_.catch_up(std::exchange(open_functions_, {}), since);
  stack_.resume(record.detail, since);
}

void ThreadDecoder::decode_in_pause(const Record& record, uint64_t start, uint64_t time) {
  end_of_pause_.reset();
  const bool ends = record.kind() == RecordKind::thread_end;
  if (thread_.index == 0 || (!ends && record.kind() != RecordKind::thread_begin))
    return decode(record, start);
  if (ends) stack_.leave_all(start, true);
  pass_pause(start, time);
  decode(record, time);
}

void ThreadDecoder::pass_pause(uint64_t start, uint64_t end) {
  if (!is_alive_) return;
  start = std::max(start, birth_);
  end_of_pause_ = end;
  stack_.flush();
  output_.add({start, events::Recording{false}});
  stack_.visit(regions_.pause(), start, end);
  output_.add({end, events::Recording{true}});
}

// The main thread has the program's begin and end instead.
void ThreadDecoder::mark_life(uint64_t time, bool begins, events::Attributes usage) {
  if (thread_.index == 0 || is_alive_ == begins) return;
  is_alive_ = begins;
  if (!begins) teams_.finish(time), mpi_.finish(time, output_);
  birth_ = time;
  const std::array attributes = {events::kThreadId(thread_.tid)};
  output_.add(
      {time, events::ThreadLife{begins, thread_.sequence}, begins ? events::Attributes(attributes) : usage});
}

std::string ThreadDecoder::finish(uint64_t time, Tally& tally) {
  teams_.finish(time);
  stack_.leave_all(time, false);
  mpi_.finish(time, output_);
  mark_life(time, false);
  if (const auto& exit = process_.info.exit; thread_.index == 0)
    output_.add(
        {time, exit && !exit->has_no_status ? events::ProgramEnd{exit->status} : events::ProgramEnd()});
  if (sampled_) sampled_->finish(time, tally);
  tally.repairs += stack_.repairs();
  tally.splits += stack_.splits();
  return regions_.name_of_thread(thread_, teams_.is_worker());
}

SampledThread::CallSite ThreadDecoder::prepare_sampled_call(const Record& entry) {
  if (!sampled_) return {};
  return entry.part_of_run() != 0 ? sampled_->prepare_part(entry.part_of_run())
                                  : sampled_->prepare_call(entry.time);
}

void ThreadDecoder::enter_call(const Record& record, uint64_t time) {
  const HostRegion& call = regions_.call(record.call());
  // What a static CUDA runtime or the like waits for is part of its call.
  if (hidden_calls_ > 0 || (call.waits_for_signal && stack_.is_in_call())) return void(++hidden_calls_);
  if (call.is_construct) {
    stack_.flush();
    prepare_sampled_call(record);
    if (call.kernel_label != 0) labels_.push_back(&call);
    return stack_.enter_call(call.region, time);
  }
  const LaunchSite& site = regions_.launch_site(record.call_stack());
  stack_.prepare_call(site.functions, time);
  const uint64_t tail_call = site.functions.empty() ? 0 : stack_.tail_call_inside(site.function_with_line);
  const SampledThread::CallSite sampled = prepare_sampled_call(record);
  const std::optional<uint32_t> line = tail_call != 0     ? regions_.line_of_tail_call(tail_call)
                                       : site.source_line ? site.source_line
                                                          : sampled.source_line;
  if (line) attributes_.push_back(events::kSourceLine(*line));

  const auto correlation = static_cast<uint32_t>(record.detail);
  const bool launches = call.issues_work || (call.is_cuda && launches_.has_work(correlation));
  const uint64_t callsite = stack_.path_hash_with(call.region) ^ sampled.hash;
  if (launches)
    attributes_.insert(attributes_.end(), {events::kCorrelation(correlation), events::kCallsite(callsite)});
  stack_.enter_call(call.region, time, attributes_);
  attributes_.clear();
  if (!launches) return;
  open_launch_ = correlation;
  launches_.add({correlation, line.value_or(LaunchCall::kNoLine), record.time, output_.times().last, callsite,
                 location_, call.issues_work, labels_.empty() ? 0 : labels_.back()->kernel_label});
}

void ThreadDecoder::enter_label(const Record& record, uint64_t time) {
  const HostRegion& label = regions_.labelled(record.subject());
  if (label.repeats_frame) return;
  if (label.kernel_label != 0) labels_.push_back(&label);
  stack_.enter_user_region(label.region, time);
  if (label.is_construct && sampled_) sampled_->prepare_call(record.time);
}

void ThreadDecoder::leave_label(const HostRegion& label, uint64_t time) {
  close_label(label);
  if (!label.repeats_frame) stack_.leave_user_region(label.region, time, attributes_);
  attributes_.clear();
}

void ThreadDecoder::close_label(const HostRegion& region) {
  if (region.kernel_label != 0) labels_.erase(std::ranges::find(labels_, &region), labels_.end());
}

void ThreadDecoder::note_wait(const Record& record) {
  const std::optional<WaitTarget> target =
      launches_.awaited(record.subject(), static_cast<uint32_t>(record.detail));
  attributes_.clear();
  if (target) attributes_.push_back(events::kWaitedFor(target->correlation));
  if (target && target->stream) attributes_.push_back(events::kStream(*target->stream));
}

// Every step that may be start-up leaves a record, though it may have found its work done.
void ThreadDecoder::note_start_up(const Record& record, uint64_t time) {
  constexpr uint64_t kShortestNanoseconds = 100'000;
  stack_.flush();
  const uint64_t start = std::max(output_.times().last, ClockMap(process_.clock).nanoseconds(record.detail));
  if (time < start + kShortestNanoseconds) return;
  if (const auto region = regions_.start_up(record.subject())) stack_.visit(*region, start, time);
}

void ThreadDecoder::leave_call(spool::CallOutcome outcome, uint64_t time) {
  if (hidden_calls_ > 0) return void(--hidden_calls_);
  if (const auto launch = std::exchange(open_launch_, std::nullopt)) {
    launches_.end(*launch, outcome);
    last_launch_ = outcome != spool::CallOutcome::issued_nothing ? launch : std::nullopt;
  }
  if (last_launch_ && events::Attributes(attributes_).find(events::kOperation))
    attributes_.push_back(events::kLaunch(*last_launch_));
  stack_.leave_call(time, attributes_);
  attributes_.clear();
}

}  // namespace gpuprof::decode
