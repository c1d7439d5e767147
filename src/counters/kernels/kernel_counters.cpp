// Counts each kernel in a range of one open pass, and decodes them when it ends.

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "counters/catalogue/machine.hpp"
#include "counters/catalogue/plan.hpp"
#include "counters/kernels/inspector.hpp"
#include "cuda/error.hpp"
#include "cuda/range_profiler.hpp"

namespace gpuprof::counters {
namespace {

using Ranges = cuda::RangeProfiler::Ranges;

// A new pass costs as much as 15 kernels.
constexpr size_t kRangesPerPass = 512;
// Each change of turn sets the profiler up anew, which takes 1.5 ms for each range that it has room for.
constexpr size_t kRangesPerTurn = 96;
constexpr size_t kMaxPassedLaunches = 64;

bool misses_graphs(const Event& event) {
  return std::ranges::any_of(event.terms, [](const Term& term) { return cuda::is_sass_metric(term.metric); });
}

// A mean over units adds up too, but is no whole number.
bool is_count(const Event& event) {
  return event.is_additive && event.terms.front().metric.ends_with(".sum");
}

class KernelCounters final : public Inspector {
 public:
  KernelCounters(const Catalogue& catalogue, Plan plan, WatchSink& sink)
      : catalogue_(catalogue), plan_(std::move(plan)), sink_(sink) {
    for (const Turn& turn : plan_.turns) {
      std::vector<uint32_t>& ids = ids_.emplace_back();
      for (const auto& [name, event] : turn.columns) {
        ids.push_back(sink.id_of({0, name, event.description, event.unit, is_count(event), plan_.gathering}));
        has_sass_events_ |= misses_graphs(event);
      }
    }
  }

  bool begin(const WatchedLaunch& launch) override {
    if (launch.is_graph() && replays()) {
      sink_.note("graph launches that were not counted, as CUPTI does not replay a graph's kernels", 1);
      return false;
    }
    if (launch.is_graph() && has_sass_events_)
      sink_.note(
          "graph launches that have no values for sass events such as flops_fp32; :mode=probed counts them",
          1);
    std::vector<uint64_t>& served = served_[launch.kernel];
    served.resize(plan_.turns.size());
    const size_t turn = turn_for(served);
    if (launch.context != context_) release();
    if (turn != turn_ || launches_.size() == room()) rest();
    prepare(launch.context, turn);
    if (!profiler_->in_pass()) profiler_->begin_pass();
    if (!replays()) profiler_->push();
    launches_.emplace_back(CountedLaunch{launch.correlation, launch.is_graph()});
    ++served[turn];
    return true;
  }

  void end(bool was_launched) override {
    if (!was_launched) launches_.back().reset();
    if (replays()) return rest();
    profiler_->pop();
  }

  size_t max_passed_launches() const override { return kMaxPassedLaunches; }

  void rest() override {
    const auto launches = std::exchange(launches_, {});
    if (profiler_ == nullptr || !profiler_->in_pass()) return;
    const size_t ranges = profiler_->end_pass();
    // A module's first launch may bring a kernel of the driver's before it, which replay gives a range too.
    const size_t first = ranges - std::min(ranges, launches.size());
    for (size_t i = 0; i < std::min(ranges, launches.size()); ++i) {
      if (launches[i]) deliver(*launches[i], first + i);
    }
  }

  void release() override {
    rest();
    profiler_.reset();
    context_ = nullptr;
  }

 private:
  struct CountedLaunch {
    uint32_t correlation;
    bool is_graph;
  };

  bool replays() const { return plan_.gathering == events::Gathering::replayed; }

  size_t room() const { return replays() ? 4 : plan_.turns.size() > 1 ? kRangesPerTurn : kRangesPerPass; }

  // Changing turns is slow, so each may get twice as far ahead as the last time.
  size_t turn_for(const std::vector<uint64_t>& served) const {
    const auto least = std::ranges::min_element(served);
    return served[turn_] <= 2 * *least ? turn_ : least - served.begin();
  }

  void prepare(cuda::Context context, size_t turn) {
    const cuda::Configuration& configuration = plan_.turns[turn].configuration;
    if (turn != turn_) profiler_.reset();
    if (profiler_ == nullptr) {
      profiler_ = std::make_unique<cuda::RangeProfiler>(
          context, configuration, replays() ? Ranges::each_kernel : Ranges::pushed, room());
    }
    context_ = context;
    turn_ = turn;
  }

  void deliver(const CountedLaunch& launch, size_t range) {
    const Turn& turn = plan_.turns[turn_];
    const std::vector<std::string>& metrics = turn.configuration.metrics;
    const std::vector<double> values = catalogue_.metrics().evaluate(profiler_->counts(), range, metrics);
    events::KernelCounts result{launch.correlation, launch.is_graph};
    for (size_t i = 0; i < turn.columns.size(); ++i) {
      const Column& column = turn.columns[i];
      // A ratio of nothing has no value.
      if (const double value = column.value(turn.configuration, values);
          std::isfinite(value) && !(launch.is_graph && misses_graphs(column.event)))
        result.counts.add(ids_[turn_][i], value);
    }
    if (replays()) {
      const double nanoseconds = values[std::ranges::find(metrics, Plan::kDuration) - metrics.begin()];
      if (nanoseconds > 0) result.nanoseconds = std::llround(nanoseconds);
    }
    sink_.add(result);
  }

  const Catalogue& catalogue_;
  const Plan plan_;
  WatchSink& sink_;
  bool has_sass_events_ = false;
  // By turn and column.
  std::vector<std::vector<uint32_t>> ids_;
  // How many launches of each kernel each turn has had.
  std::map<std::string, std::vector<uint64_t>> served_;

  cuda::Context context_ = nullptr;
  size_t turn_ = 0;
  std::unique_ptr<cuda::RangeProfiler> profiler_;
  // Those of the open pass. One that failed is empty.
  std::vector<std::optional<CountedLaunch>> launches_;
};

}  // namespace

std::unique_ptr<Inspector> count_kernels(uint32_t device, const RequestedMetrics& requested,
                                         bool allow_replay, WatchSink& sink) {
  const Catalogue& catalogue = catalogue_of_device(device, cuda::Facility::ranges);
  Plan plan = plan_kernel_counts(requested.kernel_events, catalogue, allow_replay);
  for (const std::string& refusal : plan.refusals) sink.explain(refusal);
  if (plan.turns.empty()) return nullptr;
  if (plan.turns.size() > 1) {
    sink.explain("the metrics need " + std::to_string(plan.turns.size()) +
                 " passes, which take turns over each kernel's launches; GPUPROF_REPLAY=1 counts them all on "
                 "every launch");
  }
  return std::make_unique<KernelCounters>(catalogue, std::move(plan), sink);
}

}  // namespace gpuprof::counters
