#include "analysis/window.hpp"

#include <fmt/core.h>

#include <cmath>
#include <set>
#include <utility>

#include "analysis/runs.hpp"
#include "analysis/totals.hpp"
#include "common/function_names.hpp"
#include "common/text.hpp"
#include "events/measurements.hpp"

namespace gpuprof::analysis {
namespace {

using namespace events;

constexpr size_t kMaxSuggestions = 3;

bool is_gpu_work(const Region& region) {
  return region.kind == RegionKind::kernel || region.kind == RegionKind::copy ||
         region.kind == RegionKind::memset;
}

std::string why_unknown(const Definitions& definitions, const std::string& name) {
  std::set<std::string> known;
  for (const auto& [id, region] : definitions.regions) {
    if (is_gpu_work(region) && is_called(region, name))
      return name + " runs on the GPU; give the function or region that launches it";
    if (!is_gpu_work(region))
      known.insert(region.kind == RegionKind::annotation ? region.name : bare_name(region.name));
  }
  std::vector<std::string_view> candidates(known.begin(), known.end());
  std::vector<std::string> closest;
  while (!candidates.empty() && closest.size() < kMaxSuggestions)
    std::erase(candidates, closest.emplace_back(nearest(name, candidates)));
  return "no region, phase, NVTX range or function is called " + name +
         (closest.empty() ? "" : ". The nearest names are: " + joined(closest, ", "));
}

}  // namespace

TraceWindow::TraceWindow(Window window, Definitions definitions, std::string run)
    : window_(std::move(window)), definitions_(std::move(definitions)), run_(std::move(run)) {
  if (window_.region.empty()) {
    const auto ticks = [&](double seconds) {
      const double wanted = std::round(seconds * static_cast<double>(definitions_.ticks_per_second));
      return wanted <= static_cast<double>(definitions_.length)
                 ? definitions_.begin + static_cast<Ticks>(wanted)
                 : UINT64_MAX;
    };
    from_ = ticks(window_.from_seconds);
    to_ = ticks(window_.to_seconds.value_or(HUGE_VAL));
    if (from_ >= std::min(to_, definitions_.begin + definitions_.length))
      throw std::runtime_error(fmt::format("--window holds nothing of {}, which lasts {:.6g} s", run_,
                                           definitions_.seconds(definitions_.length)));
  } else {
    for (const auto& [id, region] : definitions_.regions) {
      if (!is_gpu_work(region) && is_called(region, window_.region)) regions_.insert(id);
    }
    if (regions_.empty())
      throw std::runtime_error("--window: in " + run_ + ", " + why_unknown(definitions_, window_.region));
  }
  // Counting down keeps clear of the ids that a damaged trace uses without defining them.
  for (pause_ = UINT32_MAX - 1; definitions_.regions.contains(pause_);) --pause_;
  const std::string name(kPauseRegion);
  definitions_.regions[pause_] = Region::of(Paradigm::measurement, RegionRole::artificial, name, name);
}

profile::Profile TraceWindow::without_outside(profile::Profile run) const {
  if (!has_opened_)
    throw std::runtime_error(fmt::format("--window holds nothing of {}: no thread {}", run_,
                                         regions_.empty() ? "ran then" : "entered " + window_.region));
  std::vector<Ticks> in_span;
  for (const profile::Process& process : run.processes)
    in_span.push_back(elapsed(std::max(from_, process.begin), std::min(to_, process.begin + process.length)));
  run = without_pauses(std::move(run));
  if (!regions_.empty()) {
    run.length = std::ranges::max(run.processes, {}, &profile::Process::length).length;
    run.notes.push_back("this is only the time inside " + window_.region);
    return run;
  }
  // The program's own pauses shorten the span as they do a whole run.
  Ticks paused = UINT64_MAX;
  for (size_t i = 0; i < in_span.size(); ++i) {
    if (in_span[i] > 0) paused = std::min(paused, elapsed(run.processes[i].length, in_span[i]));
  }
  const Ticks end = std::min(to_, definitions_.begin + definitions_.length);
  run.length = elapsed(paused, end - from_);
  run.notes.push_back(fmt::format("this is only the time from {:.6g} s to {:.6g} s", window_.from_seconds,
                                  definitions_.seconds(end - definitions_.begin)));
  return run;
}

WindowFilter::WindowFilter(const TraceWindow& window, std::span<const events::Location> locations,
                           profile::Builder& builder, std::function<void(size_t, Ticks)> at_edge)
    : window_(window), builder_(builder), at_edge_(std::move(at_edge)) {
  for (const events::Location& location : locations) locations_.push_back({location.kind});
}

void WindowFilter::emit(size_t index, Ticks time, auto what, Attributes attributes) {
  builder_.add(index, {time, what, attributes, 0});
}

bool WindowFilter::add(size_t index, const Event& event) {
  pass_time(event.time);
  const Location& location = locations_[index];
  const bool is_thread = location.kind != LocationKind::stream && location.kind != LocationKind::metrics;
  if (is_thread && location.state == State::absent) begin_thread(index, event.time);
  bool keeps = is_thread ? is_inside(index) : is_open_;
  if (const auto* sample = std::get_if<MetricSample>(&event.what)) {
    keeps = keeps_sample(index, event, *sample);
  } else if (location.kind == LocationKind::stream) {
    keeps = keeps_work(index, event);
  } else if (const auto* entered = std::get_if<Enter>(&event.what); entered != nullptr && is_thread) {
    return enter(index, event, entered->region), true;
  } else if (const auto* left = std::get_if<Leave>(&event.what); left != nullptr && is_thread) {
    return leave(index, event, left->region), true;
  } else if (const auto* at = std::get_if<SampledLine>(&event.what);
             at != nullptr && !location.stack.empty()) {
    locations_[index].stack.back().line = at->line;
    locations_[index].stack.back().line_in_other_file = event.attributes.find(kSourceLine);
  }
  if (keeps || event.is_of_threads() || std::holds_alternative<ProgramBegin>(event.what))
    builder_.add(index, event);
  return keeps || location.kind != LocationKind::stream;
}

void WindowFilter::pass_time(Ticks time) {
  if (!now_) {
    now_ = edge_ = time;
    is_open_ = time >= window_.from_ && time < window_.to_;
    if (is_open_) window_.has_opened_ = true;
    // The main thread's pauses give the length of the process, so it lives as long as that does.
    if (locations_.front().kind == LocationKind::thread) begin_thread(0, time);
  }
  if (*now_ < window_.from_ && time >= window_.from_) set_open(true, window_.from_);
  if (*now_ < window_.to_ && time >= window_.to_) set_open(false, window_.to_);
  now_ = std::max(*now_, time);
  if (time > edge_) settle();
}

void WindowFilter::set_open(bool is_open, Ticks time) {
  if (time > edge_) settle();
  if (is_open) paused_ += elapsed(edge_, time);
  if (is_open && !window_.has_opened_) window_.has_opened_ = true;
  is_open_ = is_open;
  edge_ = std::max(edge_, time);
  is_settled_ = false;
}

// Threads follow only once the edge's moment has passed, or as they enter a region. So a call that ends at an
// edge is on one side of it, and one that begins there is on the other.
void WindowFilter::settle() {
  if (std::exchange(is_settled_, true)) return;
  for (const size_t thread : threads_) set_state(thread, is_open_, edge_);
}

void WindowFilter::begin_thread(size_t index, Ticks time) {
  threads_.push_back(index);
  // GPU idle time is blamed on the thread that ends it, which must not count the pauses before its birth.
  emit(index, edge_ - paused_, Enter{window_.pause_});
  locations_[index].state = State::paused;
  set_state(index, is_open_, std::min(edge_, time));
}

void WindowFilter::set_state(size_t index, bool is_inside, Ticks time) {
  Location& thread = locations_[index];
  const State state = is_inside ? State::inside : State::paused;
  if (std::exchange(thread.state, state) == state) return;
  if (is_inside) {
    emit(index, time, Leave{window_.pause_});
    for (Frame& frame : thread.stack) {
      frame.start = time;
      frame.counts = true;
      emit(index, time, Enter{frame.region});
      const std::array file = {kSourceLine(frame.line_in_other_file.value_or(0))};
      if (frame.line)
        emit(index, time, SampledLine{*frame.line},
             frame.line_in_other_file ? Attributes(file) : Attributes());
    }
    return at_edge_(index, time);
  }
  const std::array unfinished = {kCalls(0), kWholeTime(0)};
  for (size_t depth = thread.stack.size(); depth-- > 0;) {
    Frame& frame = thread.stack[depth];
    frame.earlier += elapsed(frame.start, time);
    emit(index, time, Leave{frame.region}, Attributes(unfinished));
  }
  emit(index, time, Enter{window_.pause_});
  at_edge_(index, time);
}

void WindowFilter::enter(size_t index, const Event& event, RegionId region) {
  if (window_.regions_.contains(region) && open_visits_++ == 0) set_open(true, event.time);
  set_state(index, is_open_, edge_);
  locations_[index].stack.push_back({region, event.time, 0, is_open_});
  if (!event.attributes.empty())
    launches_.add({.time = event.time, .thread = is_open_ ? 1U : 0U}, event.attributes);
  if (is_open_) builder_.add(index, event);
}

// A trace with a gap may leave a region that it never entered, or not leave an inner one.
void WindowFilter::leave(size_t index, const Event& event, RegionId region) {
  const std::vector<Frame>& stack = locations_[index].stack;
  size_t depth = stack.size();
  while (depth > 0 && stack[depth - 1].region != region) --depth;
  while (depth > 0 && stack.size() >= depth)
    pop(index, event.time, stack.size() == depth ? event.attributes : Attributes());
}

void WindowFilter::pop(size_t index, Ticks time, Attributes attributes) {
  std::vector<Frame>& stack = locations_[index].stack;
  const bool was_inside = is_inside(index);
  const bool counts = stack.back().counts;
  // One that ends outside gets an empty last piece, which counts the call.
  if (counts) set_state(index, true, time);
  const Frame frame = stack.back();
  stack.pop_back();
  if (counts && was_inside && frame.earlier == 0) {
    builder_.add(index, {time, Leave{frame.region}, attributes});
  } else if (counts) {
    std::vector<AttributeValue> kept;
    std::ranges::copy_if(attributes, std::back_inserter(kept),
                         [&](const AttributeValue& each) { return was_inside || each.id == kCalls.id; });
    const uint64_t calls = attributes.find(kCalls).value_or(1);
    kept.push_back(kWholeTime(calls > 0 ? (frame.earlier + elapsed(frame.start, time)) / calls : 0));
    emit(index, time, Leave{frame.region}, Attributes(kept));
    set_state(index, was_inside, time);
  }
  if (window_.regions_.contains(frame.region) && --open_visits_ == 0) set_open(false, time);
}

// Work whose launch is not known counts if it began inside.
bool WindowFilter::keeps_work(size_t index, const Event& event) {
  std::vector<Frame>& running = locations_[index].stack;
  if (std::holds_alternative<Leave>(event.what)) {
    const bool counts = !running.empty() && running.back().counts;
    if (!running.empty()) running.pop_back();
    return counts;
  }
  const auto* entered = std::get_if<Enter>(&event.what);
  // The builder passes over the end of a copy that it did not see begin.
  if (entered == nullptr && !std::holds_alternative<TransferBegin>(event.what)) return true;
  const std::optional<flows::Launch> launch = launches_.launch_of_work(event.attributes).second;
  const bool counts = launch ? launch->thread == 1 : is_open_;
  if (entered != nullptr) running.push_back({entered->region, event.time, 0, counts});
  return counts;
}

// A running total or a state is needed outside too, where it is put down to nothing that is kept.
bool WindowFilter::keeps_sample(size_t index, const Event& event, const MetricSample& sample) {
  const auto found = window_.definitions_.metrics.find(sample.metric);
  if (found == window_.definitions_.metrics.end() || found->second.members.empty()) return false;
  const Metric& metric = found->second;
  const MetricMember& first = metric.members.front();
  if (event.attributes.find(kKernel)) {
    // Source lines are counted over the whole run.
    if (first.name != kBlockLaunchMetric || sample.values.empty()) return true;
    const flows::Launch* launch =
        launches_.find(launches_.unwrapped(static_cast<uint64_t>(as_double(sample.values[kBlockLaunch]))));
    return launch != nullptr ? launch->thread == 1 : is_open_;
  }
  if (metric.is_per_region && (first.accumulates || locations_[index].kind == LocationKind::stream))
    return true;
  return is_open_ || first.name == kSerialisedMetric || first.name == kEnergyMetric;
}

void WindowFilter::end_location(size_t index) {
  Location& location = locations_[index];
  if (location.state == State::absent) {
    if (index > 0) builder_.end_location(index);
    return;
  }
  while (!location.stack.empty()) pop(index, now_.value_or(0), {});
  if (index > 0) end_thread(index);
}

void WindowFilter::end_thread(size_t index) {
  set_state(index, is_open_, edge_);
  set_state(index, true, now_.value_or(0));
  emit(index, now_.value_or(0), Other{});
  builder_.end_location(index);
  std::erase(threads_, index);
}

void WindowFilter::finish() {
  while (!threads_.empty()) end_thread(threads_.back());
}

}  // namespace gpuprof::analysis
