#include "analysis/flows/graph_builder.hpp"

namespace gpuprof::flows {
namespace {

// In microseconds: the longest sleep between polls that are one wait, and the least absence from MPI that can
// hold a message up.
constexpr double kMaxPollingPeriod = 2000;
constexpr double kLeastAbsence = 50;
// See PollSeries::Limits.
constexpr double kMaxPollingDetour = 20;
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
  if (!is_birth) note_usage(index, event);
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
  end_silences(index);
  if (index == 0 && !is_rank_) builder_.threads_.add_process(first_location_, begin_);
  state.position = {};
}

void GraphBuilder::Process::finish() {
  messages_.finish();
  log_.flush();
}

}  // namespace gpuprof::flows
