// The part of GraphBuilder::Process that finds when a thread slept, spun or waited for another.

#include "analysis/flows/graph_builder.hpp"

namespace gpuprof::flows {
namespace {

// In microseconds: by how much the times of samples may be off, and how long a thread may live on after it
// has woken another.
constexpr double kDoubtOfSamples = 1000;
constexpr double kDoubtOfEnds = 5000;
// Longer than any clock that samples leaves between two.
constexpr double kLeastUnsampled = 20'000;
// A main thread that sleeps less often sets the run's length. Samples may show many sleeps as one.
constexpr uint64_t kLeastTicks = 5;

}  // namespace

// Frames say nothing of when a thread with hooks had work, so its silences go on through them. Any other is
// silent while it is blocked. Returns whether the event is a frame's.
bool GraphBuilder::Process::add_frame(uint32_t index, const events::Event& event, Position position) {
  State& state = states_[index];
  const auto* const entered = std::get_if<events::Enter>(&event.what);
  const auto* const left = std::get_if<events::Leave>(&event.what);
  const CallKind kind = entered != nullptr ? builder_.kind_of(entered->region)
                        : left != nullptr  ? builder_.kind_of(left->region)
                                           : CallKind::none;
  const bool is_of_frame = is_frame(kind) || std::holds_alternative<events::SampledLine>(event.what);
  const Ticks time = std::max(event.time, state.now);
  if (!is_of_frame) {
    // A thread that polls for another has no more to wait for once it joins one.
    if (kind == CallKind::join) end_series_of_sleeps(index);
    const Ticks since = std::exchange(state.recorded, time);
    if (state.is_sampled && state.is_instrumented && state.calls == 0 && time > since &&
        (state.joins || time - since >= least_silence_)) {
      add_silence(index, since, time);
      if (time > state.now) pass_exactly(index, time);
      state.joins = false;
    }
    return false;
  }
  state.is_sampled = true;
  const bool joins = state.joins;
  pass(index, time);
  state.joins = joins;
  state.position = position;
  const bool ends_by_itself = kind == CallKind::asleep || kind == CallKind::blocked_on_outside;
  if (ends_by_itself) (left != nullptr ? state.slept_until : state.slept_since) = time;
  if (kind == CallKind::asleep && left != nullptr)
    note_sleeps(index, time, event.attributes.find(events::kTimesBlocked).value_or(0));
  if (kind <= CallKind::sampled) return true;
  if (entered != nullptr) {
    end_spinning_polls(index, false);
    state.blocked_since = time;
    state.holder = event.attributes.find(events::kHolder);
    return true;
  }
  state.polls.note_blocked(time - state.blocked_since);
  const bool is_explained = wait_for_holder(index, time);
  if (!state.is_instrumented && has_other_threads_ && !teams_.is_in_team(index) &&
      time - state.blocked_since >= least_silence_) {
    Silence silence = silence_of(index, state.blocked_since, time);
    silence.doubt = graph_.microseconds(kDoubtOfSamples);
    silence.is_timed = ends_by_itself;
    silence.is_blocked = kind != CallKind::blocked_on_outside;
    silence.is_spinning = kind == CallKind::spinning;
    silence.is_explained = is_explained;
    builder_.threads_.add(silence);
  }
  return true;
}

void GraphBuilder::Process::note_sleeps(uint32_t index, Ticks end, uint64_t count) {
  State& state = states_[index];
  ++state.sleeps;
  state.slept += end - state.slept_since;
  if (state.slept_since > state.series_until + poll_limits_.longest_sleep) {
    end_series_of_sleeps(index);
    state.series_since = state.slept_since;
  }
  state.sleeps_in_series += count;
  state.series_until = end;
}

void GraphBuilder::Process::end_series_of_sleeps(uint32_t index) {
  State& state = states_[index];
  const uint64_t sleeps = std::exchange(state.sleeps_in_series, 0);
  if (sleeps < kLeastTicks || !has_other_threads_) return;
  Silence series = silence_of(index, std::max(state.series_since, state.born), state.series_until);
  series.period = std::max<Ticks>((series.end - series.start) / sleeps, 1);
  builder_.threads_.add_polls(series);
}

// A progress thread polls MPI until another thread gives it a message to send, so it is spinning and not
// working.
void GraphBuilder::Process::note_spinning_polls(uint32_t index) {
  State& state = states_[index];
  if (index == 0 || teams_.is_in_team(index)) return;
  if (state.spun && state.called > state.spun->end + poll_limits_.longest_sleep)
    end_spinning_polls(index, false);
  if (!state.spun) state.spun = silence_of(index, state.called, state.now);
  state.spun->end = state.now;
}

void GraphBuilder::Process::end_spinning_polls(uint32_t index, bool has_found) {
  std::optional<Silence> spun = std::exchange(states_[index].spun, std::nullopt);
  if (!spun || spun->end - spun->start < least_silence_) return;
  spun->is_spinning = true;
  spun->is_explained = has_found;
  builder_.threads_.add(*spun);
}

void GraphBuilder::Process::note_id(uint32_t index, const events::Event& event) {
  const std::optional<uint64_t> id =
      event.attributes.find(index == 0 ? events::kProcessId : events::kThreadId);
  if (id) threads_[*id] = index, states_[index].has_id = true;
}

// A worker's wait for work only orders the two threads, and no report counts it.
void GraphBuilder::Process::end_wait_for_signal(uint32_t index, CallKind kind,
                                                events::Attributes attributes) {
  State& state = states_[index];
  const bool may_idle = kind == CallKind::waits_for_signal;
  state.has_recorded_waits |= may_idle;
  const std::optional<uint64_t> id = attributes.find(events::kWaker);
  const auto waker = id ? threads_.find(*id) : threads_.end();
  Silence silence = silence_of(index, state.called, state.now);
  silence.is_blocked = false;
  silence.is_timed = id == 0;
  silence.is_explained = waker != threads_.end();
  if (has_other_threads_ && silence.end - silence.start >= least_silence_) builder_.threads_.add(silence);
  if (waker == threads_.end() || waker->second == index) return;

  const auto depend_on = [&](uint32_t other, Ticks time) {
    write_sums(other);
    const State& its = states_[other];
    log_.add({{first_location_ + other, its.is_waiting ? std::min(time, its.called) : time},
              first_location_ + index,
              state.called,
              state.now,
              index == 0 || !may_idle ? WaitKind::thread : WaitKind::wake_up});
  };
  const auto nanoseconds = static_cast<double>(attributes.find(events::kWakingTime).value_or(0));
  const Ticks signalled = events::elapsed(graph_.microseconds(1e-3 * nanoseconds), state.now);
  depend_on(waker->second, signalled);
  // Of the workers that a main thread waits for, only the last signals it.
  for (uint32_t other = 1; index == 0 && may_idle && other < states_.size(); ++other) {
    const State& its = states_[other];
    if (other != waker->second && its.is_waiting && its.called > state.called && its.called < signalled)
      depend_on(other, signalled);
  }
}

// Returns whether the block that ends was on the mutex of a thread that is known.
bool GraphBuilder::Process::wait_for_holder(uint32_t index, Ticks time) {
  const State& state = states_[index];
  const auto holder = state.holder ? threads_.find(*state.holder) : threads_.end();
  if (holder == threads_.end()) return false;
  write_sums(holder->second);
  write_sums(index);
  log_.add({{first_location_ + holder->second, time},
            first_location_ + index,
            state.blocked_since,
            time,
            WaitKind::thread});
  return true;
}

Silence GraphBuilder::Process::silence_of(uint32_t index, Ticks start, Ticks end) const {
  return {.team = is_rank_ ? first_location_ : Silence::kNoRank,
          .location = first_location_ + index,
          .main_thread = first_location_,
          .is_idle = true,
          .start = start,
          .end = end,
          .is_blocked = true};
}

void GraphBuilder::Process::add_silence(uint32_t index, Ticks start, Ticks end) {
  const State& state = states_[index];
  const bool is_birth = state.position.path == Piece::kUnborn;
  if (!has_other_threads_ || teams_.is_in_team(index) || (is_birth && teams_.has_creator(index))) return;
  const Ticks slept = events::elapsed(std::max(start, state.slept_since), state.slept_until);
  Silence silence = silence_of(index, start, end);
  silence.is_idle = (state.depth == 0 && !state.has_recorded_waits) || end == UINT64_MAX;
  // A thread that ran would have been sampled.
  silence.is_blocked = builder_.has_frames_ && !state.is_sampled && !state.is_instrumented &&
                       teams_.has_creator(index) && end - start > graph_.microseconds(kLeastUnsampled);
  silence.is_instrumented = state.is_instrumented;
  silence.forked = state.joins ? state.forked : UINT64_MAX;
  silence.doubt = state.is_sampled && end == UINT64_MAX ? graph_.microseconds(kDoubtOfEnds) : 0;
  silence.is_timed = slept > (end - start) / 2;
  silence.is_before_birth = is_birth;
  builder_.threads_.add(silence);
}

// The process may end before the join does, by the work of any of its threads.
void GraphBuilder::Process::add_join(uint32_t index) {
  State& state = states_[index];
  if (index == 0) builder_.threads_.add_join(first_location_, state.joining_since, state.now);
  Silence silence = silence_of(index, state.joining_since, state.now);
  silence.is_explained = std::exchange(state.has_joined, false);
  if (has_other_threads_ && silence.end - silence.start >= least_silence_) builder_.threads_.add(silence);
}

// A thread that mostly slept, in many sleeps, was polling.
void GraphBuilder::Process::note_usage(uint32_t index, const events::Event& end) {
  const State& state = states_[index];
  const uint64_t blocks = end.attributes.find(events::kTimesBlocked).value_or(0);
  if (blocks < kLeastTicks) return;
  const Ticks life = events::elapsed(state.born, end.time);
  const Ticks ran =
      graph_.microseconds(1e-3 * static_cast<double>(end.attributes.find(events::kCpuTime).value_or(0)));
  if (4 * std::max(ran, state.in_calls) < life) teams_.note_polling(index, std::min(life / blocks, life / 8));
}

void GraphBuilder::Process::end_silences(uint32_t index) {
  const State& state = states_[index];
  // The threads that a runtime makes for itself idle unseen.
  if (has_other_threads_ && (index == 0 || teams_.has_creator(index)))
    builder_.threads_.add_birth(
        silence_of(index, graph_.begin, state.born),
        (index != 0 || state.sleeps >= kLeastTicks) && 2 * state.slept > state.now - state.born);
  end_series_of_sleeps(index);
  end_spinning_polls(index, false);
  add_silence(index, state.now, UINT64_MAX);
}

}  // namespace gpuprof::flows
