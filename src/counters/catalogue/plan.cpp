#include "counters/catalogue/plan.hpp"

#include <algorithm>

#include "counters/catalogue/passes.hpp"

namespace gpuprof::counters {
namespace {

std::optional<cuda::Configuration> configure(const std::vector<Column>& columns, const Catalogue& catalogue,
                                             const char* extra_metric = nullptr) {
  std::vector<Event> events(columns.size());
  std::ranges::transform(columns, events.begin(), &Column::event);
  if (extra_metric != nullptr) events.push_back({.terms = {{1, extra_metric}}});
  return catalogue.metrics().configure(metrics_of(events));
}

// False if the turn would then need more passes.
bool join(Turn& turn, const Column& column, const Catalogue& catalogue, bool replays = false) {
  turn.columns.push_back(column);
  std::optional<cuda::Configuration> joint =
      configure(turn.columns, catalogue, replays ? Plan::kDuration : nullptr);
  const bool fits = joint && (replays || joint->passes <= 1);
  if (fits) turn.configuration = std::move(*joint);
  if (!fits) turn.columns.pop_back();
  return fits;
}

std::vector<Column> resolve(std::span<const RequestedEvent> wanted, const Catalogue& catalogue, Plan& plan) {
  std::vector<Column> columns;
  for (const RequestedEvent& each : wanted) {
    try {
      const EventName name = parse_event_name(each.event);
      if (resolve_unprivileged(name))
        throw UnknownEvent(
            "every trace has kernels' times and copied bytes, and GPUPROF_SAMPLE has the sensors");
      columns.push_back({each.name, catalogue.resolve(name)});
    } catch (const UnknownEvent& error) {
      if (!each.is_from_group) plan.refusals.push_back(each.name + " is not counted: " + error.what());
    }
  }
  return columns;
}

// Joining many columns one by one takes seconds, so that is only to find those that CUPTI refuses.
void plan_replay(const std::vector<Column>& columns, const Catalogue& catalogue, Plan& plan) {
  plan.gathering = events::Gathering::replayed;
  Turn turn;
  if (std::optional<cuda::Configuration> all = configure(columns, catalogue, Plan::kDuration)) {
    turn = {columns, std::move(*all)};
  } else {
    for (const Column& column : columns) {
      if (!join(turn, column, catalogue, true))
        plan.refusals.push_back(column.name + " is not counted: CUPTI cannot count it with the others");
    }
  }
  if (!turn.columns.empty()) plan.turns.push_back(std::move(turn));
}

}  // namespace

double Column::value(const cuda::Configuration& configuration, std::span<const double> values) const {
  double sum = 0;
  for (const Term& term : event.terms)
    sum += term.weight *
           values[std::ranges::find(configuration.metrics, term.metric) - configuration.metrics.begin()];
  return sum;
}

Plan plan_kernel_counts(std::span<const RequestedEvent> wanted, const Catalogue& catalogue,
                        bool allow_replay) {
  Plan plan;
  const std::vector<Column> columns = resolve(wanted, catalogue, plan);
  if (columns.empty()) return plan;
  if (std::optional<cuda::Configuration> all = configure(columns, catalogue); all && all->passes <= 1) {
    plan.turns.push_back({columns, std::move(*all)});
    return plan;
  }
  if (allow_replay) {
    plan_replay(columns, catalogue, plan);
    return plan;
  }
  for (const Column& column : columns) {
    if (std::ranges::any_of(plan.turns, [&](Turn& turn) { return join(turn, column, catalogue); })) continue;
    if (join(plan.turns.emplace_back(), column, catalogue)) continue;
    plan.turns.pop_back();
    if (!std::ranges::find(wanted, column.name, &RequestedEvent::name)->is_from_group)
      plan.refusals.push_back(column.name +
                              " is not counted: it needs several passes by itself, so set GPUPROF_REPLAY=1");
  }
  if (plan.turns.size() > 1) plan.gathering = events::Gathering::in_turns;
  return plan;
}

Plan plan_tracks(std::span<const RequestedEvent> wanted, const Catalogue& catalogue) {
  Plan plan;
  plan.gathering = events::Gathering::sampled;
  Turn turn;
  for (const Column& column : resolve(wanted, catalogue, plan)) {
    if (!join(turn, column, catalogue))
      plan.refusals.push_back(column.name + " is not sampled: it does not fit in one pass" +
                              (turn.columns.empty() ? "" : " with those before it"));
  }
  if (!turn.columns.empty()) plan.turns.push_back(std::move(turn));
  return plan;
}

}  // namespace gpuprof::counters
