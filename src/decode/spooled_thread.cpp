#include "decode/spooled_thread.hpp"

#include "common/progress.hpp"

namespace gpuprof::decode {

uint64_t SpooledThread::first_ticks(const spool::Reader& spool, uint32_t thread) {
  return std::min(RecordList(spool, thread).next_ticks(),
                  RecordList(spool, thread | spool::kSamplesOfThread).next_ticks());
}

SpooledThread::SpooledThread(const Sources& sources, const spool::Thread& thread,
                             events::LocationLayout& location)
    : location_(location),
      last_ticks_(sources.process.info.last_ticks()),
      clock_(sources.process.clock),
      output_(sources.process.sink.open(location)),
      launches_(sources.launches, sources.waits),
      decoder_(sources.process, thread, location.id, *output_, launches_, sources.fibers, sources.ranges),
      records_(sources.spool, thread.index),
      samples_(sources.spool, thread.index | spool::kSamplesOfThread),
      pauses_(sources.pauses) {}

bool SpooledThread::pass_pauses(uint64_t ticks) {
  for (; !pauses_.empty() && pauses_.front().last <= ticks; pauses_ = pauses_.subspan(1))
    decoder_.pass_pause(clock_.nanoseconds(pauses_.front().first), clock_.nanoseconds(pauses_.front().last));
  pause_begins_ = pauses_.empty() ? UINT64_MAX : pauses_.front().first;
  return pause_begins_ < ticks;
}

void SpooledThread::pass_samples(uint64_t ticks) {
  for (ClockMap own = clock_; samples_.next_ticks() < std::min(ticks, last_ticks_); samples_.drop(1)) {
    if (samples_.next_ticks() >= pause_begins_) pass_pauses(samples_.next_ticks());
    decoder_.decode_sample(samples_.rest_of_block().front(), own.nanoseconds(samples_.next_ticks()));
  }
}

void SpooledThread::decode_until(uint64_t ticks) {
  uint64_t next_sample = samples_.next_ticks();
  while (!records_.rest_of_block().empty() && records_.next_ticks() <= ticks) {
    size_t count = 0;
    for (const spool::Record& record : records_.rest_of_block()) {
      if (record.time > ticks) break;
      if (next_sample < record.time) [[unlikely]] {
        pass_samples(record.time);
        next_sample = samples_.next_ticks();
      }
      if (record.time >= pause_begins_ && pass_pauses(record.time)) [[unlikely]] {
        decoder_.decode_in_pause(record, clock_.nanoseconds(pause_begins_), clock_.nanoseconds(record.time));
      } else {
        decoder_.decode(record, clock_.nanoseconds(record.time));
      }
      ++count;
    }
    records_.drop(count);
    launches_.pass_on();
    Progress::advance(count);
  }
  pass_samples(ticks == UINT64_MAX ? ticks : ticks + 1);
}

Tally SpooledThread::finish() {
  Tally tally;
  const uint64_t end = clock_.nanoseconds(last_ticks_);
  if (pass_pauses(last_ticks_)) decoder_.pass_pause(clock_.nanoseconds(pause_begins_), end);
  location_.name = decoder_.finish(end, tally);
  output_->close();
  tally.launches_without_work = launches_.without_work;
  tally.unanswered_launches = launches_.unanswered;
  return tally;
}

}  // namespace gpuprof::decode
