#include "spooler/stacks/sampler.hpp"

#include <fmt/format.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "channel/clock.hpp"

namespace gpuprof::spooler {
namespace {

using namespace std::chrono_literals;
using channel::SampledThread;
using spool::Sample;

// Every thread is looked at this often, and a process in which nothing has changed for a while less so.
constexpr auto kLookingPeriod = 10ms;
constexpr auto kIdlePeriod = 50ms;
constexpr auto kIdleAfter = 200ms;
// Looking takes at most this part of a processor.
constexpr int kPausesPerLook = 20;
// For a process that has no spool yet, and may never get one.
constexpr size_t kMaxHeldRecords = 1U << 20U;

// By the wall clock a look may take milliseconds, on a busy host or as its first perf event is opened.
std::chrono::nanoseconds own_cpu_time() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

}  // namespace

Sampler::Thread::Thread(const SampledThread& shared, pid_t process)
    : description(shared.thread),
      watch(process, static_cast<pid_t>(description.tid)),
      has_run(description.index == 0) {
  log.add(shared.begin_ticks, shared.begin_cpu_nanoseconds, Sample::kBegins, {});
}

// A process in a namespace of its own numbers its threads otherwise, so they are left to their timers.
Sampler::Sampler(const Receiver& receiver, channel::StackBlock& block, const std::vector<Module>& modules,
                 const ProcessStatus& root, bool may_exec_unseen)
    : receiver_(receiver),
      block_(block),
      period_(std::max<uint64_t>(block.period_nanoseconds, 1)),
      process_(block.pid == receiver.pid() ? block.pid : -1),
      may_exec_unseen_(may_exec_unseen),
      causes_(receiver.pid(), root),
      unwinder_(block, receiver.pid(),
                [this](spool::PythonCode code) { packets_.emplace_back(std::move(code)); }),
      packets_{spool::Sampling{std::max(block.timer_nanoseconds, period_), "the CPU timer"}} {
  for (const Module& module : modules) add_module(module);
  thread_ = std::thread([this] {
    try {
      serve();
    } catch (const std::exception& error) {
      const std::lock_guard lock(mutex_);
      packets_.emplace_back(spool::Loss{std::string("stacks are no longer sampled: ") + error.what()});
      places_.clear();
    }
    block_.perf_events = 0;
    block_.is_closed = true;
    block_.answers.wake();
  });
}

void Sampler::stop() {
  is_stopping_ = true;
  block_.work.wake();
  if (thread_.joinable()) thread_.join();
}

void Sampler::add_module(const Module& module) {
  const std::lock_guard lock(mutex_);
  unwinder_.add_module(module.description, module.file);
}

void Sampler::write(spool::Writer& spool, bool everything) {
  std::unique_lock lock(mutex_);
  std::vector<spool::Packet> packets = std::exchange(packets_, {});
  auto logs = std::exchange(of_ended_threads_, {});
  for (const auto& [thread, records] : logs) packets.emplace_back(thread);
  for (Place& place : places_) {
    if (!place.thread || !place.thread->has_run || (!everything && place.thread->log.size() == 0)) continue;
    if (!std::exchange(place.thread->is_announced, true)) packets.emplace_back(place.thread->description);
    logs.emplace_back(place.thread->description, place.thread->log.take());
  }
  lock.unlock();
  for (spool::Packet& packet : packets) spool.add(std::move(packet));
  constexpr size_t kBlock = channel::Ring::kLargeSegment;
  for (const auto& [thread, records] : logs) {
    for (size_t first = 0; first < records.size(); first += kBlock)
      spool.write_records(thread.index | spool::kSamplesOfThread,
                          std::span(records).subspan(first, std::min(kBlock, records.size() - first)));
  }
}

void Sampler::serve() {
  // Most shells and tools have ended by the first look.
  Clock::time_point all_due = Clock::now() + kLookingPeriod / 4;
  Clock::time_point due = all_due;
  for (bool is_last = false; !is_last;) {
    const uint32_t seen = block_.work.changes();
    is_last = is_stopping_ || receiver_.block().is_stopped;
    std::unique_lock lock(mutex_);
    answer_requests();
    take_new_places();
    const Clock::time_point start = Clock::now();
    const Clock::duration used = start >= due ? own_cpu_time() : Clock::duration();
    bool is_restless = false;
    for (Place& place : places_) {
      if (start >= due && !is_last) is_restless |= visit(place, start >= all_due, lock);
      if (is_last && !place.thread) visit(place, false, lock);
      if (!place.thread) continue;
      collect(place.shared, *place.thread);
      if (is_last || block_.holds != 0) close_perf_event(place.shared, *place.thread);
      if (place.shared.state == SampledThread::State::ended) retire(place);
      // A request must not wait for a look at a thousand threads.
      if (start >= due && block_.work.changes() != seen) lock.unlock(), lock.lock(), answer_requests();
    }
    if (const Clock::time_point now = Clock::now(); start >= due) {
      const Clock::duration least =
          std::min<Clock::duration>((own_cpu_time() - used) * kPausesPerLook, kIdlePeriod * 4);
      if (start >= all_due)
        all_due = now + std::max<Clock::duration>(
                            least, now - changed_at_ < kIdleAfter ? kLookingPeriod : kIdlePeriod);
      due = is_restless
                ? std::min(all_due, now + std::max<Clock::duration>(least, std::chrono::nanoseconds(period_)))
                : all_due;
    }
    lock.unlock();
    if (!is_last) block_.work.wait(seen, std::max<Clock::duration>(due - Clock::now(), 0ms));
  }
}

void Sampler::answer_requests() {
  using Request = channel::StackBlock::Request;
  for (Request& request : block_.requests) {
    if (request.step % Request::kSteps != Request::kPosted) continue;
    unwinder_.rule_at(request.missing);
    unwinder_.walk(request.start);
    request.step += Request::kSteps - Request::kPosted;
    block_.answers.wake();
  }
}

void Sampler::take_new_places() {
  constexpr size_t kMaxPlaces = 1U << 16U;
  const channel::Address known = std::exchange(newest_place_, block_.newest_thread);
  for (channel::Address address = newest_place_; address != known && places_.size() < kMaxPlaces;) {
    auto* const shared = receiver_.translate<SampledThread>(address);
    if (shared == nullptr) return;
    places_.emplace_back(*shared);
    address = shared->older;
  }
}

bool Sampler::visit(Place& place, bool looks_at_all, std::unique_lock<std::mutex>& lock) {
  using State = SampledThread::State;
  SampledThread& shared = place.shared;
  if (!place.thread) {
    State state = State::running;
    if (!shared.state.compare_exchange_strong(state, State::watched) && state != State::ended) return false;
    place.thread.emplace(shared, process_);
  }
  Thread& thread = *place.thread;
  if (is_stopping_ || shared.state == State::ended || !thread.watch.exists()) return false;
  if (looks_at_all || Clock::now() < thread.is_restless_until) look_if_blocked(shared, thread);
  if (looks_at_all) keep_perf_event(shared, thread, lock), check_signal(shared, thread);
  return Clock::now() < thread.is_restless_until;
}

void Sampler::collect(SampledThread& shared, Thread& thread) {
  const uint64_t written = shared.written;
  uint64_t next = shared.read;
  if (next != written || shared.has_called) {
    thread.has_run = true;
    if (const auto wait = std::exchange(thread.first_wait, std::nullopt))
      thread.log.add(wait->ticks, wait->cpu_nanoseconds, wait->flags, wait->frames);
  }
  if (next == written) return;
  const auto take = [&] { return shared.ring[next++ % shared.ring.size()]; };
  std::vector<uint64_t> frames;
  while (written - next >= shared.kHeaderWords && written - next <= shared.ring.size()) {
    const uint64_t ticks = take();
    const uint64_t cpu_nanoseconds = take();
    const uint64_t marks = take();
    uint64_t flags = marks & (Sample::kIncomplete | Sample::kHasBlocked);
    const uint64_t count = take();
    frames.resize(std::min(count, written - next));
    for (uint64_t& frame : frames) frame = take() & spool::StackFrame::kBits;
    if ((marks & shared.kIsCopied) != 0 && frames.size() == 1 && frames[0] < block_.copies.size()) {
      channel::StackCopy& copy = block_.copies.at(frames[0]);
      const channel::Stack stack = unwinder_.walk(copy);
      copy.is_taken = false;
      frames.assign(stack.frames.begin(), stack.frames.begin() + stack.size);
      flags |= stack.is_whole ? 0 : Sample::kIncomplete;
    }
    if (thread.log.size() < kMaxHeldRecords) thread.log.add(ticks, cpu_nanoseconds, flags, frames);
    if ((flags & Sample::kHasBlocked) != 0) thread.is_restless_until = Clock::now() + kLookingPeriod * 5;
  }
  shared.read = written;
  thread.block.reset();
  changed_at_ = thread.sampled_at = Clock::now();
}

void Sampler::look_if_blocked(SampledThread& shared, Thread& thread) {
  const ThreadWatch::Usage usage = thread.watch.usage();
  const bool has_moved = std::exchange(thread.usage, usage) != usage;
  const uint64_t ticks = channel::ticks();
  const auto stays = [&] {
    thread.has_run ? thread.log.repeat(ticks) : void(thread.first_wait->ticks = ticks);
  };
  if (thread.block && causes_.holder_of(*thread.block) != thread.holder) thread.block.reset();
  if (thread.block && !has_moved && usage.turns != 0) return stays();

  const std::optional<ThreadWatch::Block> block = thread.watch.block();
  const std::optional<ThreadWatch::Block> earlier = std::exchange(thread.block, std::nullopt);
  if (thread.watch.is_forbidden() || !unwinder_.can_read_memory())
    return note_once(has_told_of_blindness_,
                     "the system does not let gpuprof look into the process, so the calls that block are not "
                     "known, and Python's frames may be missing");
  // A wait for the spooler is none of the program's.
  const bool is_futex = block && block->system_call == SYS_futex;
  if (!block || (is_futex && receiver_.translate<uint32_t>(block->arguments[0]) != nullptr)) return;
  if (block == earlier && !has_moved) return thread.block = block, stays();

  const uint64_t cause = causes_.flags_of(*block);
  const channel::Stack& stack =
      unwinder_.walk({block->instruction - 1, block->stack_pointer, 0, shared.stack, 0}, shared.self);
  // What it sampled before it blocked comes first. If it has woken since, the walk may have been misled.
  collect(shared, thread);
  if (usage.turns != 0 ? thread.watch.usage() != usage : thread.watch.block() != block) return;
  const uint64_t flags = Sample::kBlocked | cause | (stack.is_whole ? 0 : Sample::kIncomplete);
  const std::span frames(stack.frames.data(), stack.size);
  if (!thread.has_run) {
    thread.first_wait = {ticks, usage.cpu_nanoseconds, flags, {frames.begin(), frames.end()}};
  } else if (thread.log.size() < kMaxHeldRecords) {
    thread.log.add(ticks, usage.cpu_nanoseconds, flags, frames);
    changed_at_ = Clock::now();
  }
  thread.block = block;
  thread.holder = cause >> Sample::kHolderShift;
}

// Time inside the kernel brings no signal either, so only that outside it tells.
void Sampler::check_signal(SampledThread& shared, Thread& thread) {
  const uint64_t longest = std::max<uint64_t>(50'000'000, 4 * std::max(period_, block_.timer_nanoseconds));
  if (shared.was_signalled.exchange(false) || thread.signalled_at == 0)
    return thread.signalled_at = thread.usage.cpu_nanoseconds, thread.silent_since.reset();
  if (has_told_of_silence_ || block_.is_closed || block_.timer_nanoseconds == 0 ||
      thread.usage.cpu_nanoseconds < thread.signalled_at + longest)
    return;
  const uint64_t now = thread.watch.user_nanoseconds();
  if (!thread.silent_since) thread.silent_since = now;
  has_told_of_silence_ = now >= *thread.silent_since + 2 * longest;
  if (has_told_of_silence_)
    packets_.emplace_back(spool::Loss{"stacks were not sampled for a time, as the program took signal 33"});
}

// If the kernel cannot queue an event's signal it sends SIGIO, which the program may take for its own.
void Sampler::keep_perf_event(SampledThread& shared, Thread& thread, std::unique_lock<std::mutex>& lock) {
  constexpr auto kLongestSilence = 50ms;
  const Clock::time_point now = Clock::now();
  if (thread.is_refused || thread.block || now < thread.checked_at + kLongestSilence) return;
  if (thread.watch.has_perf_event() && now < thread.sampled_at + kLongestSilence &&
      now < thread.checked_at + 1s)
    return;
  thread.checked_at = now;
  if (thread.watch.has_no_room_for_signals()) return close_perf_event(shared, thread);
  if (thread.watch.has_perf_event()) return;
  ++block_.perf_events;
  // A host's first takes tens of milliseconds, and a program that loads a library waits for add_module().
  lock.unlock();
  const int error = block_.holds == 0 ? thread.watch.open_perf_event(period_, may_exec_unseen_) : ESRCH;
  lock.lock();
  shared.has_perf_event = error == 0;
  if (error != 0) --block_.perf_events, block_.answers.wake();
  if (error == ESRCH) return;
  thread.is_refused = error != 0;
  tell_of_clock(error);
}

void Sampler::close_perf_event(SampledThread& shared, Thread& thread) {
  if (!thread.watch.has_perf_event()) return;
  thread.watch.close_perf_event();
  shared.has_perf_event = false;
  --block_.perf_events;
  block_.answers.wake();
}

void Sampler::retire(Place& place) {
  Thread& thread = *place.thread;
  collect(place.shared, thread);
  close_perf_event(place.shared, thread);
  thread.log.add(place.shared.end_ticks, place.shared.end_cpu_nanoseconds, Sample::kEnds, {});
  if (thread.has_run) of_ended_threads_.emplace_back(thread.description, thread.log.take());
  place.thread.reset();
  place.shared.state = SampledThread::State::free;
}

void Sampler::tell_of_clock(int refusal) {
  if (refusal == 0) {
    if (!std::exchange(has_told_of_perf_, true))
      packets_.emplace_back(spool::Sampling{period_, "perf events"});
    return;
  }
  const uint64_t timer = block_.timer_nanoseconds;
  note_once(
      has_told_of_refusal_,
      fmt::format("perf events are refused ({}), {}", std::generic_category().message(refusal),
                  timer != 0
                      ? fmt::format("so the CPU timer samples the stacks, at {} Hz", 1'000'000'000 / timer)
                      : "and before Linux 5.10 a timer would disturb the program, so only calls and "
                        "blocked threads have stacks"));
}

void Sampler::note_once(bool& was_noted, std::string text) {
  if (!std::exchange(was_noted, true)) packets_.emplace_back(spool::Note{std::move(text)});
}

}  // namespace gpuprof::spooler
