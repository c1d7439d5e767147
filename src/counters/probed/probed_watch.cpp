#include "counters/probed/probed_watch.hpp"

#include <cmath>
#include <utility>

#include "counters/catalogue/probed_events.hpp"

namespace gpuprof::counters {
namespace {

// The names that the hardware's counts by line have, from which reports and the adviser take their measures.
constexpr std::pair<const char*, const char*> kLineMetrics[] = {
    {"executions", "instructions"},
    {"thread_executions", "thread_instructions"},
    {"divergent_branch_targets", "divergent_branches"},
    {"uniform_branch_targets", "uniform_branches"},
    {"barriers", "barriers"},
    {"global_sectors", "global_sectors"},
    {"ideal_global_sectors", "ideal_global_sectors"},
    {"shared_wavefronts", "shared_wavefronts"},
    {"ideal_shared_wavefronts", "ideal_shared_wavefronts"}};

}  // namespace

void ProbedWatch::resolve_columns() {
  const auto has = [&](const std::string& name) {
    return std::ranges::count(columns_, name, &Column::name) > 0;
  };
  for (const RequestedEvent& wanted : requested_) {
    try {
      const EventName name = parse_event_name(wanted.event);
      const std::vector<std::string> group = probed_group(lower_case(name.metric));
      for (const std::string& member : group.empty() ? std::vector{name.metric} : group) {
        const Event event = resolve_probed({member, name.stat});
        level_ = std::max(level_, std::optional(event.level));
        if (!has(member)) columns_.push_back({member, event, Formula(event), !group.empty()});
      }
    } catch (const UnknownEvent& error) {
      sink_.explain(wanted.name + " is not counted: " + error.what());
    }
  }
  for (const auto& [name, source] : kLineMetrics) {
    const Event event = resolve_probed({source});
    if (!has(name) && level_ >= std::max(event.level, events::CountLevel::warps))
      columns_.push_back({name, event, Formula(event), true, true});
  }
}

std::optional<events::CountLevel> ProbedWatch::choose(const std::string& kernel) {
  if (!sink_.is_recording()) return {};
  const std::lock_guard lock(mutex_);
  if (!std::exchange(is_resolved_, true)) resolve_columns();
  auto known = kernels_.find(kernel);
  if (known == kernels_.end()) known = kernels_.emplace(kernel, Kernel{selection_.launches_of(kernel)}).first;
  const uint64_t number = ++known->second.launches;
  if (!sink_.is_label_picked() && !known->second.picked.includes(number)) return {};
  if (!std::exchange(has_picked_, true) && level_)
    sink_.note(
        "kernels counted themselves, which slows them and their launches: times are not those of an "
        "undisturbed run",
        0);
  return level_;
}

events::CountLevel ProbedWatch::level() {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(is_resolved_, true)) resolve_columns();
  return level_.value_or(events::CountLevel::threads);
}

void ProbedWatch::miss(const std::string& why) {
  sink_.explain("some launches have no probed counts, as " + why);
  sink_.note("launches that were not counted by probes", 1);
}

void ProbedWatch::add(const Batch& batch, uint32_t correlation, bool is_graph) {
  if (batch.collections.empty()) return miss("a kernel faulted, or its context ended");
  const std::lock_guard lock(mutex_);
  Tally total;
  std::vector<bool> is_short(columns_.size());
  for (const Collection& collection : batch.collections) {
    const CountingTwin& twin = collection.area->twin;
    Tally own;
    twin.evaluate(collection.words(),
                  [&](const std::string& /*file*/, uint32_t /*line*/) -> Tally& { return own; });
    twin.evaluate(collection.words(), [&](const std::string& file, uint32_t line) -> Tally& {
      return lines_[{&twin, &file, line}];
    });
    total.include(own);
    for (size_t i = 0; i < columns_.size(); ++i) {
      const Column& column = columns_[i];
      const char* const why = twin.shortfall(column.formula, own);
      is_short[i] = is_short[i] || why != nullptr;
      if (why != nullptr && !(column.is_from_group && !twin.serves(column.formula)))
        sink_.explain("some launches lack " + (column.is_from_group ? "some metrics" : column.name) +
                      ", as " + twin.name + " " + why);
    }
  }
  events::KernelCounts counts{correlation, is_graph};
  for (size_t i = 0; i < columns_.size(); ++i) {
    Column& column = columns_[i];
    const auto value = is_short[i] || column.is_only_for_lines ? std::nullopt : column.formula.value(total);
    if (!value || !std::isfinite(*value)) continue;
    if (!column.id)
      column.id = sink_.id_of(
          {0, column.name, column.event.description, column.event.unit, column.event.is_additive});
    counts.counts.add(*column.id, static_cast<double>(*value));
  }
  sink_.add(counts);
}

void ProbedWatch::deliver_lines(bool is_last) {
  const std::lock_guard lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (!is_last && now - lines_delivered_ < std::chrono::seconds(1)) return;
  lines_delivered_ = now;
  for (const auto& [place, tally] : std::exchange(lines_, {})) {
    const auto& [twin, file, line] = place;
    events::LineCounts counts{twin->twin.kernel_name, *file, line};
    for (const Column& column : columns_) {
      if (!column.event.is_additive || !twin->serves(column.formula)) continue;
      if (const auto value = static_cast<double>(column.formula.value(tally).value_or(0)); value > 0)
        counts.counts.add(
            sink_.id_of({0, column.name, column.event.description, "#", true, events::Gathering::by_line}),
            value);
    }
    if (counts.counts.size() > 0) sink_.add(counts);
  }
  if (is_last && !has_picked_ && !kernels_.empty())
    sink_.explain("GPUPROF_KERNELS=" + selection_.text() + " picked no launch");
}

}  // namespace gpuprof::counters
