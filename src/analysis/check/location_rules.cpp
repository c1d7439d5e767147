// The rules that need no more than one location's events.

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/check/rule.hpp"

namespace gpuprof::analysis {
namespace {

using namespace events;

class TimeRule final : public Rule {
 public:
  using Rule::Rule;

  void add(const Event& event) override {
    if (event.time < last_) fault(event.time, fmt::format("time falls by {} ticks", last_ - event.time));
    last_ = event.time;
    if (event.time < definitions().begin || event.time - definitions().begin > definitions().length) {
      fault(event.time, "an event lies outside the clock's range");
    }
  }
  void end_location() override { last_ = 0; }

 private:
  Ticks last_ = 0;
};

class NestingRule final : public Rule {
 public:
  using Rule::Rule;

  void add(const Event& event) override {
    if (const auto* enter = std::get_if<Enter>(&event.what)) {
      if (definitions().find_region(enter->region) == nullptr)
        fault(event.time, region_name(enter->region) + " is not defined");
      open_.push_back({enter->region, event.time});
    } else if (const auto* leave = std::get_if<Leave>(&event.what)) {
      close(leave->region, event.time);
    }
  }

  void end_location() override {
    for (const Open& open : open_)
      unmatched(open.time, region_name(open.region) + " is entered and never left");
    open_.clear();
  }

 private:
  struct Open {
    RegionId region;
    Ticks time;
  };

  void close(RegionId region, Ticks time) {
    const auto open =
        std::find_if(open_.rbegin(), open_.rend(), [&](const Open& each) { return each.region == region; });
    if (open == open_.rend()) return unmatched(time, region_name(region) + " is left but was not entered");
    if (open != open_.rbegin()) {
      fault(time, fmt::format("{} is left while {} is open inside it", region_name(region),
                              region_name(open_.back().region)));
    }
    open_.erase(std::next(open).base());
  }

  std::vector<Open> open_;
};

class TransferRule final : public Rule {
 public:
  using Rule::Rule;

  void add(const Event& event) override {
    if (const auto* begin = std::get_if<TransferBegin>(&event.what)) {
      check_rank(*begin, event.time);
      open_.try_emplace({begin->window, begin->matching_id}, event.time);
    } else if (const auto* end = std::get_if<TransferEnd>(&event.what)) {
      // One completion may stand for several operations of one id.
      if (open_.erase({end->window, end->matching_id}) == 0) {
        unmatched(event.time,
                  fmt::format("RMA operation {} is completed but was not begun", end->matching_id));
      }
    }
  }

  void end_location() override {
    for (const auto& [key, time] : open_)
      unmatched(time, fmt::format("RMA operation {} is never completed", key.second));
    open_.clear();
  }

 private:
  void check_rank(const TransferBegin& transfer, Ticks time) const {
    const auto window = definitions().communicator_of_window.find(transfer.window);
    if (window == definitions().communicator_of_window.end() ||
        !definitions().communicators.contains(window->second)) {
      return fault(time, fmt::format("RMA window {} or its communicator is not defined", transfer.window));
    }
    const Communicator& communicator = definitions().communicators.at(window->second);
    const size_t size = communicator.is_self ? 1 : communicator.ranks.size();
    if (transfer.remote_rank >= size) {
      fault(time, fmt::format("an RMA operation names rank {} of a communicator of {}", transfer.remote_rank,
                              size));
    }
  }

  std::map<std::pair<uint32_t, uint64_t>, Ticks> open_;
};

class MetricRule final : public Rule {
 public:
  using Rule::Rule;

  void add(const Event& event) override {
    const auto* sample = std::get_if<MetricSample>(&event.what);
    if (sample == nullptr) return;
    const auto found = definitions().metrics.find(sample->metric);
    if (found == definitions().metrics.end() || found->second.members.size() != sample->values.size()) {
      return fault(event.time, fmt::format("metric {} is not defined with {} values", sample->metric,
                                           sample->values.size()));
    }
    const Metric& metric = found->second;
    if (metric.from_plugin) return;
    std::vector<MetricValue>& last = last_[sample->metric];
    for (size_t i = 0; i < last.size(); ++i) {
      if (metric.members[i].accumulates && sample->values[i] < last[i]) {
        fault(event.time, fmt::format("the accumulated metric \"{}\" falls from {} to {}",
                                      metric.members[i].name, text(last[i]), text(sample->values[i])));
      }
    }
    last.assign(sample->values.begin(), sample->values.end());
  }
  void end_location() override { last_.clear(); }

 private:
  static std::string text(const MetricValue& value) {
    return std::visit([](auto number) { return fmt::format("{}", number); }, value);
  }

  std::map<uint32_t, std::vector<MetricValue>> last_;
};

}  // namespace

std::unique_ptr<Rule> time_rule(const Rule::Setting& setting) { return std::make_unique<TimeRule>(setting); }
std::unique_ptr<Rule> nesting_rule(const Rule::Setting& setting) {
  return std::make_unique<NestingRule>(setting);
}
std::unique_ptr<Rule> transfer_rule(const Rule::Setting& setting) {
  return std::make_unique<TransferRule>(setting);
}
std::unique_ptr<Rule> metric_rule(const Rule::Setting& setting) {
  return std::make_unique<MetricRule>(setting);
}

}  // namespace gpuprof::analysis
