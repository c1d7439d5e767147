#include "analysis/flows/graph_builder.hpp"

namespace gpuprof::flows {
namespace {

// In microseconds: the longest sleep between polls that are one wait, and the least absence from MPI that can
// hold a message up.
constexpr double kMaxPollingPeriod = 2000;
constexpr double kLeastAbsence = 50;
// See PollSeries::Limits.
constexpr double kMaxPollingDetour = 20;
// By how much the times of samples may be off, and how long a thread may live on after it has woken another.
constexpr double kDoubtOfSamples = 1000;
constexpr double kDoubtOfEnds = 5000;
// Longer than any clock that samples leaves between two.
constexpr double kLeastUnsampled = 20'000;
// A main thread that sleeps less often sets the run's length. Samples may show many sleeps as one.
constexpr uint64_t kLeastTicks = 5;
// Tools number their regions from 0.
constexpr events::RegionId kMaxRegion = 1U << 24U;

}  // namespace

GraphBuilder::GraphBuilder(const events::Definitions& definitions, const std::filesystem::path& scratch)
    : graph_(std::make_shared<Graph>(definitions.begin, definitions.ticks_per_second, scratch)),
      messages_(std::in_place, definitions, scratch),
      windows_(definitions, *graph_),
      nccl_(definitions, *graph_) {
  for (const auto& [id, region] : definitions.regions) {
    const CallKind kind = kind_of_call(region);
    if (kind == CallKind::none || id >= kMaxRegion) continue;
    kinds_.resize(std::max<size_t>(kinds_.size(), id + 1));
    kinds_[id] = kind;
    has_frames_ |= is_frame(kind);
  }
}

void GraphBuilder::add_process(events::GroupId id, std::span<const events::Location> locations) {
  const auto& groups = messages_->definitions().groups;
  const bool is_rank = groups.contains(id) && groups.at(id).rank;
  non_ranks_ += is_rank ? 0 : 1;
  members_.push_back({id, static_cast<uint32_t>(graph_->locations.size()), is_rank});
  for (const events::Location& location : locations) {
    const uint32_t index = graph_->add_location(location.id, members_.size() - 1);
    windows_.add_location(location.id, members_.back().first_location);
    visits_.returns.emplace_back(graph_->file());
    if (location.kind == events::LocationKind::stream)
      shared_gpus_.add_stream(messages_->definitions(), location, index);
  }
}

std::shared_ptr<Graph> GraphBuilder::finish(std::vector<std::vector<uint32_t>> paths) && {
  add_mpi_edges(*messages_, visits_, *graph_);
  windows_.finish(visits_.returns);
  nccl_.finish();
  visits_ = {};
  messages_.reset();
  threads_.finish();
  shared_gpus_.finish();
  graph_->paths = std::move(paths);
  graph_->finish();
  return graph_;
}

GraphBuilder::Process::Process(GraphBuilder& builder, uint32_t index,
                               std::span<const events::Location> locations)
    : builder_(builder),
      graph_(*builder.graph_),
      first_location_(builder.members_[index].first_location),
      least_silence_(std::max<Ticks>(graph_.microseconds(ThreadEdges::kLeastSilence), 1)),
      poll_limits_{graph_.microseconds(kMaxPollingPeriod), graph_.microseconds(kMaxPollingDetour)},
      is_rank_(builder.members_[index].is_rank),
      has_other_threads_(
          std::ranges::count(locations, events::LocationKind::thread, &events::Location::kind) > 1 ||
          (!is_rank_ && builder.non_ranks_ > 1)),
      messages_(*builder.messages_, builder.members_[index].id),
      gpu_(graph_, log_, builder.shared_gpus_, first_location_, locations),
      teams_(graph_, log_, first_location_, locations.size()),
      windows_(builder.windows_, first_location_) {
  for (const events::Location& each : locations) states_.push_back({each.kind, graph_.begin});
}

void GraphBuilder::Process::write_sums(uint32_t index) {
  State& state = states_[index];
  Graph::Location& written = location(index);
  for (const auto& [node, path] : state.unwritten)
    written.history.add({written.end += std::exchange(sums_[node], 0), path});
  state.unwritten.clear();
}

void GraphBuilder::Process::fork(uint32_t index) {
  if (!has_other_threads_) return;
  write_sums(index);
  states_[index].forked = std::max<Ticks>(states_[index].now, 1);
}

void GraphBuilder::Process::pass_exactly(uint32_t index, Ticks time) {
  State& state = states_[index];
  write_sums(index);
  location(index).history.add(
      {location(index).end = time, state.position.path, false, false, state.in_mpi.kind != CallKind::none});
  sums_.resize(std::max<size_t>(sums_.size(), state.position.node + 1));
  if (state.position.path == Piece::kUnborn) state.born = time;
  if (state.position.path == Piece::kUnborn && index == 0) {
    begin_ = time;
  } else if (state.calls == 0 && !state.is_sampled &&
             (state.joins || time - state.now >= least_silence_ || state.position.path == Piece::kUnborn)) {
    add_silence(index, state.now, time);
  }
  state.joins = false;
  state.now = time;
}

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
  if (state.slept_since > state.series_until + graph_.microseconds(kMaxPollingPeriod)) {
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

void GraphBuilder::Process::move(uint32_t index, Ticks time, Position position) {
  if (states_[index].kind != events::LocationKind::thread || states_[index].position.path == Piece::kUnborn)
    return;
  if (time > states_[index].now) pass_exactly(index, time);
  states_[index].position = position;
}

void GraphBuilder::Process::enter_call(uint32_t index, CallKind kind, const events::Event& event) {
  State& state = states_[index];
  const Ticks time = state.now;
  ++state.calls;
  if (kind == CallKind::join) state.joining_since = time;
  if (state.calls == 1) state.called = time, state.is_waiting = kind == CallKind::join || is_signalled(kind);
  const bool is_programs = state.in_mpi.kind == CallKind::none && state.in_gpu.kind == CallKind::none;
  if (const auto used = event.attributes.find(events::kCpuTime))
    state.polls.note_cpu_time(time, graph_.microseconds(1e-3 * static_cast<double>(*used)));
  const Ticks asked_from =
      is_programs && is_poll(kind) ? state.polls.enter_poll(time, state.is_sampled, poll_limits_) : time;
  if (is_programs && !is_poll(kind))
    may_lie_among_polls(kind) ? state.polls.note_detour() : state.polls.end();
  if (is_mpi(kind) && state.in_mpi.kind == CallKind::none) {
    state.in_mpi = {kind, state.calls};
    state.mpi = {time, asked_from, kind == CallKind::mpi_test ? UINT64_MAX : 0, first_location_ + index};
    if (time > state.left_mpi + graph_.microseconds(kLeastAbsence))
      builder_.visits_.returns[first_location_ + index].add({time});
  } else if (is_gpu(kind) && state.in_gpu.kind == CallKind::none) {
    state.in_gpu = {kind, state.calls};
    state.gpu = {kind, time, asked_from};
    gpu_.enter(index, state.gpu, event.attributes);
    if (state.gpu.launches) state.polls.end();
  }
}

// Others may depend on this very moment, so the history is brought up to it.
void GraphBuilder::Process::add_to_teams(uint32_t index, const events::Event& event, Position position) {
  State& state = states_[index];
  const bool is_birth = state.position.path == Piece::kUnborn;
  if (std::holds_alternative<events::Fork>(event.what)) pass(index, event.time);
  if (const auto* const tie = std::get_if<events::ThreadTie>(&event.what))
    state.has_joined = !tie->is_creation;
  if (const auto blocks = event.attributes.find(events::kTimesBlocked); blocks >= kLeastTicks && !is_birth) {
    const Ticks life = events::elapsed(state.born, event.time);
    const Ticks ran =
        graph_.microseconds(1e-3 * static_cast<double>(event.attributes.find(events::kCpuTime).value_or(0)));
    if (4 * std::max(ran, state.in_calls) < life)
      teams_.note_polling(index, std::min(life / *blocks, life / 8));
  }
  const std::optional<Ticks> forked = teams_.add(index, event, state.now);
  state.wakes = forked && !is_birth;
  pass(index, state.wakes ? *forked : event.time);
  write_sums(index);
  state.position = position;
}

void GraphBuilder::Process::leave_call(uint32_t index, const events::Event& event, events::RegionId region) {
  State& state = states_[index];
  const CallKind left = builder_.kind_of(region);
  if (is_of_threads(left)) teams_.leave(index, left, state.now);
  if (left == CallKind::join) add_join(index);
  if (left == CallKind::nccl_operation)
    builder_.nccl_.add_operation(first_location_, region, event.attributes);
  const uint32_t depth = state.calls--;
  if (depth == 1) {
    state.is_waiting = false;
    if (is_signalled(left)) {
      end_wait_for_signal(index, left, event.attributes);
    } else {
      state.in_calls += state.now - state.called;
    }
  }
  if (is_poll(left)) state.polls.leave_poll(state.now);
  if (const auto count = event.attributes.find(events::kCalls); count && depth == 1) {
    state.polls.note_calls(*count, state.called, state.now, poll_limits_);
    if (is_poll(left) && is_mpi(left)) note_spinning_polls(index);
  }
  if (state.in_gpu.depth == depth) {
    gpu_.leave(index, state.now, event.attributes);
    if (event.attributes.find(events::kWaitedFor)) state.polls.end();
    state.in_gpu = {};
  } else if (state.in_mpi.depth == depth) {
    messages_.add(location(index).id, event, [&] { return state.mpi; });
    windows_.leave(state.mpi, state.now);
    const CallKind kind = std::exchange(state.in_mpi, {}).kind;
    state.left_mpi = state.now;
    if (kind == CallKind::mpi_probe) state.probed = {state.mpi.asked_from, state.now};
    if (kind != CallKind::mpi_init && kind != CallKind::mpi_finalize) return;
    const std::lock_guard lock(builder_.mutex_);
    (kind == CallKind::mpi_init ? builder_.visits_.init : builder_.visits_.finalize)
        .push_back({{first_location_ + index, state.mpi.start}, state.now});
  } else if (state.in_gpu.kind != CallKind::none) {
    state.gpu.free_from = state.now;
  }
}

void GraphBuilder::Process::add_to_messages(uint32_t index, const events::Event& event) {
  State& state = states_[index];
  const bool is_in_call = state.in_mpi.kind != CallKind::none;
  Call call = is_in_call ? state.mpi : Call{.start = event.time, .location = first_location_ + index};
  if (is_in_call) windows_.add(event, state.in_mpi.kind, call);
  const auto* const message = std::get_if<events::Message>(&event.what);
  const auto* const request = std::get_if<events::Request>(&event.what);
  if (message != nullptr && !message->is_send && state.probed && call.asked_until == 0)
    std::tie(call.asked_from, call.asked_until) = *state.probed;
  if (message != nullptr && !message->is_send) state.probed = {};
  // A test that has found something ends its series.
  if (message != nullptr || std::holds_alternative<events::Collective>(event.what) ||
      (request != nullptr && request->step == events::Request::Step::send_completed)) {
    state.polls.end();
    end_spinning_polls(index, call.asked_until != 0);
  }
  messages_.add(location(index).id, event, [&] { return call; });
  // Without a call around it, no Leave will end its posting.
  if (!is_in_call) messages_.add(location(index).id, {event.time, events::Leave{}}, [&] { return call; });
}

// Of work that overlaps on one location, as other tools have it, the first stands for all.
void GraphBuilder::Process::add_to_stream(uint32_t index, const events::Event& event, uint32_t path) {
  State& state = states_[index];
  const bool starts = std::holds_alternative<events::Enter>(event.what) ||
                      std::holds_alternative<events::TransferBegin>(event.what);
  const bool ends = std::holds_alternative<events::Leave>(event.what) ||
                    std::holds_alternative<events::TransferEnd>(event.what);
  if (starts ? state.depth++ > 0 : !ends || state.depth == 0 || --state.depth > 0) return;
  if (starts) state.position.path = path;
  if (const auto* const kernel = std::get_if<events::Enter>(&event.what);
      kernel != nullptr && builder_.kind_of(kernel->region) == CallKind::nccl_kernel)
    state.nccl_launch = event.attributes.find(events::kCorrelation);
  if (const auto launch = starts ? std::nullopt : std::exchange(state.nccl_launch, std::nullopt))
    builder_.nccl_.add_kernel(first_location_, *launch, first_location_ + index, state.now,
                              std::max(state.now, event.time), state.position.path != Piece::kLeftOut);
  const bool is_changeover = starts && gpu_.start_work(index, event);
  if (event.time > state.now)
    location(index).history.add(
        {location(index).end = state.now = event.time, state.position.path, starts, is_changeover});
  if (!starts) gpu_.end_work(index, state.now);
}

void GraphBuilder::Process::end_location(uint32_t index) {
  State& state = states_[index];
  write_sums(index);
  state.unwritten.shrink_to_fit();
  Graph::Location& ended = location(index);
  ended.history.close();
  builder_.visits_.returns[first_location_ + index].close();
  ended.ends_run = state.kind == events::LocationKind::stream || (index == 0 && is_rank_);
  if (state.kind != events::LocationKind::thread || state.position.path == Piece::kUnborn) return;
  // The threads that a runtime makes for itself idle unseen.
  if (has_other_threads_ && (index == 0 || teams_.has_creator(index)))
    builder_.threads_.add_birth(
        silence_of(index, graph_.begin, state.born),
        (index != 0 || state.sleeps >= kLeastTicks) && 2 * state.slept > state.now - state.born);
  end_series_of_sleeps(index);
  end_spinning_polls(index, false);
  add_silence(index, state.now, UINT64_MAX);
  if (index == 0 && !is_rank_) builder_.threads_.add_process(first_location_, begin_);
  state.position = {};
}

void GraphBuilder::Process::finish() {
  messages_.finish();
  log_.flush();
}

}  // namespace gpuprof::flows
