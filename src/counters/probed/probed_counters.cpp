#include "counters/probed/probed_counters.hpp"

#include <cstdlib>
#include <utility>

#include "common/message.hpp"
#include "counters/catalogue/probed_events.hpp"
#include "counters/probed/launched_kernels.hpp"
#include "cuda/callbacks.hpp"
#include "cuda/error.hpp"

namespace gpuprof::counters {

using events::CountLevel;

// One launch of a kernel or a graph, and who wants its counts.
class ProbedCounters::Launch {
 public:
  explicit Launch(ProbedCounters& owner)
      : gpu_(owner.state_of(cuda::device_of_current_context())), ticket_(gpu_.counts), watch_(owner.watch_) {}

  bool is_wanted() const { return ticket_.level() || watch_ != nullptr; }
  bool is_watched() const { return is_picked_; }
  ProbedGpu::Ticket& ticket() { return ticket_; }

  // Empty if it is to run as it was written.
  std::optional<CountLevel> choose(const std::string& name) {
    std::optional<CountLevel> level = watch_ != nullptr ? watch_->choose(name) : std::nullopt;
    if (level && gpu_.exact_sets > 0) {
      watch_->sink().note("launches that were not counted, as the program's own event sets had the counters",
                          1);
      level.reset();
    }
    is_picked_ = level.has_value();
    return std::max(level, ticket_.level());
  }

  // Just after the launch has been made.
  void collect(ProbedContext& context, void* stream, std::span<const std::shared_ptr<const Area>> areas,
               bool is_graph) {
    std::function<void(const Batch&)> on_arrival;
    if (is_picked_)
      on_arrival = [watch = watch_, correlation = cuda::last_correlation(), is_graph](const Batch& batch) {
        watch->add(batch, correlation, is_graph);
      };
    ticket_.expect(context.collect(stream, areas), std::move(on_arrival));
  }

  void miss(const std::string& why) {
    ticket_.miss(why);
    if (std::exchange(is_picked_, false)) watch_->miss(why);
  }

 private:
  Gpu& gpu_;
  ProbedGpu::Ticket ticket_;
  ProbedWatch* const watch_;
  bool is_picked_ = false;
};

// Never destroyed: the driver may be called until the process is gone.
ProbedCounters& ProbedCounters::instance() {
  static auto* counters = new ProbedCounters;
  return *counters;
}

void ProbedCounters::note_twins(std::string_view results) {
  add_probe_results(events::parse_results(results));
  if (has_twins_.exchange(true)) return;
  try {
    cuda::intercept_driver_calls(handle);
  } catch (const cuda::Error&) {
    refuse(std::current_exception());
  }
}

void ProbedCounters::refuse(std::exception_ptr why) {
  const std::lock_guard lock(mutex_);
  refusal_ = std::move(why);
}

void ProbedCounters::require(CountLevel level) {
  if (!has_twins_)
    throw cuda::Error(cuda::Fault::unsupported, "no kernel of this program counts itself",
                      "Compile and link it with gpucc --gpucc-probe=counts.");
  const std::lock_guard lock(mutex_);
  if (refusal_) std::rethrow_exception(refusal_);
  highest_level_ = std::max(highest_level_.load(), level);
}

void ProbedCounters::start(ProbedMeter& meter) {
  Gpu& state = state_of(meter.device);
  if (state.exact_sets > 0)
    throw cuda::Error(cuda::Fault::busy, "a GPU cannot count by probes and exactly at once");
  state.counts.start(meter);
  ++state.probed_sets;
  ++running_sets_;
}

void ProbedCounters::stop(ProbedMeter& meter) {
  Gpu& state = state_of(meter.device);
  state.counts.stop(meter);
  --state.probed_sets;
  --running_sets_;
}

void ProbedCounters::begin_exact_counts(uint32_t device) {
  Gpu& state = state_of(device);
  if (state.probed_sets > 0)
    throw cuda::Error(cuda::Fault::busy, "a GPU cannot count by probes and exactly at once");
  ++state.exact_sets;
}

void ProbedCounters::end_exact_counts(uint32_t device) { --state_of(device).exact_sets; }

void ProbedCounters::hand_over_arrivals(bool in_order) {
  for (Gpu* state : all_gpus()) state->counts.hand_over_arrivals(in_order);
}

void ProbedCounters::finish_watch() {
  ProbedWatch* const watch = watch_.exchange(nullptr);
  if (watch == nullptr) return;
  drain_all();
  watch->deliver_lines(true);
}

void ProbedCounters::drain_all() {
  for (Gpu* state : all_gpus()) state->counts.drain();
}

ProbedCounters::Gpu& ProbedCounters::state_of(uint32_t device) {
  const std::lock_guard lock(mutex_);
  return gpus_.try_emplace(device, captures_).first->second;
}

std::vector<ProbedCounters::Gpu*> ProbedCounters::all_gpus() {
  const std::lock_guard lock(mutex_);
  std::vector<Gpu*> all;
  for (auto& [device, state] : gpus_) all.push_back(&state);
  return all;
}

ProbedContext& ProbedCounters::current_context() {
  const std::optional<uint32_t> id = cuda::id_of_current_context();
  if (!id) throw NotCounted("a thread without a current context launched a kernel");
  const auto known = [&] {
    const std::lock_guard lock(mutex_);
    return contexts_[*id].get();
  };
  if (ProbedContext* context = known()) return *context;
  const std::lock_guard setting_up(setting_up_mutex_);
  if (ProbedContext* context = known()) return *context;
  auto context = std::make_unique<ProbedContext>(*id);
  // It runs before CUDA's own handlers, which end the contexts, and must not wait for kernels.
  if (std::atexit([] { instance().is_exiting_ = true; }) != 0) throw NotCounted("atexit failed");
  const std::lock_guard lock(mutex_);
  return *(contexts_[*id] = std::move(context));
}

std::shared_ptr<ProbedGraph> ProbedCounters::graph_of(void* executable) {
  const std::lock_guard lock(mutex_);
  const auto found = graphs_.find(executable);
  return found != graphs_.end() ? found->second : nullptr;
}

void ProbedCounters::handle(cuda::DriverCall& call) noexcept {
  try {
    instance().serve(call);
  } catch (const std::exception& error) {
    if (!call.make()) return;
    const std::string why = std::string("probes failed (") + error.what() + ")";
    for (Gpu* state : instance().all_gpus()) ProbedGpu::Ticket(state->counts).miss(why);
    if (ProbedWatch* watch = instance().watch_) watch->miss(why);
  }
}

void ProbedCounters::serve(cuda::DriverCall& call) {
  using Concern = cuda::DriverCall::Concern;
  const bool is_counting = running_sets_ > 0 || watch_ != nullptr;
  switch (call.concern()) {
    case Concern::launches:
    case Concern::launches_cooperatively:
    case Concern::launches_with_configuration:
      if (is_counting && call.kernel() != nullptr) launch_kernel(call);
      if (call.make()) note_launched_kernel(call.kernel());
      return;
    case Concern::launches_otherwise:
      if (is_counting) throw NotCounted("a kernel was launched by a deprecated function of the driver");
      return;
    case Concern::launches_graph:
      return launch_graph(call);
    case Concern::sets_attribute:
      call.make();
      return CountingTwins::note_changed_attribute();
    case Concern::unloads_code:
      forget_launched_kernels();
      call.make();
      return CountingTwins::note_unloaded_code();
    case Concern::ends_context:
      forget_launched_kernels();
      if (is_counting && !is_exiting_) drain_all();
      return;
    case Concern::begins_capture:
      captures_.begin_capture(call.stream(0));
      if (!call.make()) captures_.end_capture(call.stream(0));
      return;
    case Concern::ends_capture:
      call.make();
      return captures_.end_capture(call.stream(0));
    default:
      return change_graph(call);
  }
}

void ProbedCounters::launch_kernel(cuda::DriverCall& call) {
  const cuda::LaunchConfiguration shape = call.configuration();
  // A captured kernel gets its twin with its graph.
  const std::optional<uint32_t> stream = cuda::id_of_live_stream(shape.stream);
  if (!stream) return;
  Launch launch(*this);
  if (!launch.is_wanted()) return;
  try {
    ProbedContext& context = current_context();
    CountingTwins::Kernel& kernel = context.twins().kernel_of(call.kernel());
    const std::optional<CountLevel> level = launch.choose(kernel.name);
    if (!level) return;
    const CountingTwin& twin = context.twins().twin_of(kernel, *level);
    if (const std::string why = twin.obstacle(shape.grid, shape.block, shape.shared_bytes); !why.empty())
      throw NotCounted(why);
    if (twin.may_wait) context.twins().load_twins_of(take_launched_kernels(context.handle(), *level), *level);
    const auto area = launch.is_watched() ? context.area_in_stream(twin, *stream)
                                          : launch.ticket().shared_area(context, twin);
    if (!call.make_with(twin.twin, area->argument()))
      throw NotCounted(kernel.name + " fits the GPU only without probes; build it for this GPU with -arch");
    if (launch.is_watched()) launch.collect(context, shape.stream, {&area, 1}, false);
  } catch (const NotCounted& error) {
    if (call.make()) launch.miss(error.what());
  }
}

void ProbedCounters::launch_graph(cuda::DriverCall& call) {
  const std::optional<uint32_t> stream = cuda::id_of_live_stream(call.stream(1));
  if (!stream) return;
  Launch launch(*this);
  const std::optional<CountLevel> level = launch.choose("graph");
  const std::shared_ptr<ProbedGraph> graph = graph_of(call.pointer(0));
  if (!graph || !graph->is_of_current_context()) {
    if (call.make()) launch.miss("a graph was launched from another context than the one that made it");
    return;
  }
  const std::lock_guard lock(graph->mutex());
  graph->prepare([this]() -> ProbedContext& { return current_context(); }, level);
  const auto areas = graph->areas();
  if (!areas.empty()) graph->last_launch().follow(call.stream(1), *stream);
  if (!call.make()) return;
  for (const std::string& why : graph->misses()) launch.miss(why);
  if (areas.empty()) return;
  launch.collect(areas.front()->context, call.stream(1), areas, true);
  graph->last_launch().mark_end(call.stream(1));
}

void ProbedCounters::change_graph(cuda::DriverCall& call) {
  using Concern = cuda::DriverCall::Concern;
  const bool is_new = call.concern() == Concern::instantiates_graph;
  if (is_new && !call.make()) return;
  void* const executable = is_new ? *call.pointer<void*>(0) : call.pointer(0);
  const std::shared_ptr<ProbedGraph> graph =
      is_new ? std::make_shared<ProbedGraph>(executable) : graph_of(executable);
  if (!graph) return;
  // Before it is destroyed, as another thread may be given the same handle after that.
  if (is_new || call.concern() == Concern::destroys_graph) {
    const std::lock_guard lock(mutex_);
    graphs_.erase(executable);
    if (is_new) graphs_.emplace(executable, graph);
  }
  const std::lock_guard lock(graph->mutex());
  ProbedWatch* const watch = watch_;
  const CountLevel level =
      std::max(highest_level_.load(), watch != nullptr ? watch->level() : CountLevel::threads);
  try {
    if (call.concern() == Concern::destroys_graph) {
      if (graph->is_of_current_context()) graph->release();
    } else if (!graph->is_of_current_context()) {
      throw NotCounted("it was changed from another context");
    } else if (is_new || call.concern() == Concern::updates_graph) {
      if (call.make())
        graph->take(
            call.pointer(1), [this]() -> ProbedContext& { return current_context(); }, level);
    } else {
      graph->keep_twins(current_context(), level);
      if (call.make()) graph->note_change(current_context(), call);
    }
  } catch (const std::runtime_error& error) {
    graph->give_up(std::string("a graph could not be given probes (") + error.what() + ")");
  }
}

}  // namespace gpuprof::counters
