#include "analysis/check/checker.hpp"

namespace gpuprof::analysis {

Checker::Checker(const events::Definitions& definitions, const std::filesystem::path& scratch,
                 std::function<void(const Fault&)> receive)
    : findings_(definitions.has_gap, std::move(receive)) {
  for (const auto make :
       {definition_rule, time_rule, nesting_rule, transfer_rule, metric_rule, launch_rule, message_rule}) {
    rules_.push_back(make({definitions, findings_, scratch}));
  }
}

void Checker::begin_location(const events::Location& location) {
  for (const auto& rule : rules_) rule->begin_location(location);
}

void Checker::add(const events::Event& event) {
  events_ += event.records;
  if (std::holds_alternative<events::Recording>(event.what)) findings_.declare_gap();
  for (const auto& rule : rules_) rule->add(event);
}

void Checker::end_location() {
  for (const auto& rule : rules_) rule->end_location();
}

Verdict Checker::finish() {
  for (const auto& rule : rules_) rule->finish();
  return {events_, findings_.faults(), findings_.excused()};
}

}  // namespace gpuprof::analysis
