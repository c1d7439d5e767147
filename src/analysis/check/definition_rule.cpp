#include <fmt/format.h>

#include <unordered_set>

#include "analysis/check/rule.hpp"

namespace gpuprof::analysis {
namespace {

using namespace events;

class DefinitionRule final : public Rule {
 public:
  using Rule::Rule;

  void begin_location(const Location& location) override {
    Rule::begin_location(location);
    events_ = 0;
    if (!seen_.insert(location.id).second) fault({}, "it is defined twice");
    if (location.kind == LocationKind::unknown) fault({}, "it has no legal location type");
    const auto found = definitions().groups.find(location.group);
    if (found == definitions().groups.end()) return fault({}, "its location group is not defined");
    const LocationGroup& group = found->second;
    if (location.kind == LocationKind::stream && group.kind == GroupKind::process) {
      fault({}, fmt::format("a stream lies in the process group \"{}\"", group.name));
    } else if (location.kind == LocationKind::thread && group.kind == GroupKind::accelerator) {
      fault({}, fmt::format("a CPU thread lies in the accelerator group \"{}\"", group.name));
    }
  }

  void add(const Event& event) override {
    events_ += event.records;
    last_time_ = event.time;
  }

  void end_location() override {
    if (events_ == location().event_count) return;
    fault(events_ > 0 ? std::optional(last_time_) : std::nullopt,
          fmt::format("it has {} events, and its definition says {}", events_, location().event_count));
  }

  void finish() override {
    for (const auto& [id, group] : definitions().groups) {
      if (group.kind == GroupKind::unknown) {
        findings().fault({{}, {}, fmt::format("the location group \"{}\" has no legal type", group.name)});
      } else if (group.kind == GroupKind::accelerator && !is_process(group.creator)) {
        findings().fault(
            {{}, {}, fmt::format("the accelerator group \"{}\" was not created by a process", group.name)});
      }
    }
    if (!definitions().gaps.empty() && !definitions().has_gap) {
      findings().fault({{}, {}, "the trace declares a gap, but its *_COMPLETE properties are true"});
    }
  }

 private:
  bool is_process(std::optional<GroupId> id) const {
    return id && definitions().groups.contains(*id) &&
           definitions().groups.at(*id).kind == GroupKind::process;
  }

  std::unordered_set<LocationId> seen_;
  uint64_t events_ = 0;
  Ticks last_time_ = 0;
};

}  // namespace

std::unique_ptr<Rule> definition_rule(const Rule::Setting& setting) {
  return std::make_unique<DefinitionRule>(setting);
}

}  // namespace gpuprof::analysis
