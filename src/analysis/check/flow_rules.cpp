// The rules that join events of different locations.

#include <fmt/core.h>

#include "analysis/check/rule.hpp"
#include "analysis/flows/launches.hpp"
#include "analysis/flows/messages.hpp"

namespace gpuprof::analysis {
namespace {

using namespace events;

class LaunchRule final : public Rule {
 public:
  explicit LaunchRule(const Setting& setting) : Rule(setting), matcher_(setting.scratch) {}

  void begin_location(const Location& location) override {
    Rule::begin_location(location);
    process_ = definitions().process_of(location);
  }

  void add(const Event& event) override {
    const auto* enter = std::get_if<Enter>(&event.what);
    if (enter == nullptr) return;
    const bool is_stream = location().kind == LocationKind::stream;
    const Region* region = is_stream ? definitions().find_region(enter->region) : nullptr;
    if (is_stream && (region == nullptr || region->kind != RegionKind::kernel)) return;
    if (!matcher_.add(process_, location(), event) && is_stream && definitions().links_launches)
      unmatched(event.time, no_launch(enter->region));
  }

  void finish() override {
    matcher_.match([this](const flows::LaunchMatcher::End& kernel, const flows::LaunchMatcher::End* launch) {
      if (launch == nullptr)
        return findings().unmatched({kernel.location, kernel.time, no_launch(kernel.region)});
      if (kernel.time >= launch->time) return;
      findings().fault({kernel.location, kernel.time,
                        fmt::format("kernel {} starts {} ticks before its launch", region_name(kernel.region),
                                    launch->time - kernel.time)});
    });
  }

 private:
  std::string no_launch(RegionId kernel) const {
    return fmt::format("kernel {} has no launch on a host thread at or before its start",
                       region_name(kernel));
  }

  flows::LaunchMatcher matcher_;
  GroupId process_ = 0;
};

class MessageRule final : public Rule {
 public:
  explicit MessageRule(const Setting& setting)
      : Rule(setting), messages_(setting.definitions, setting.scratch) {}

  void begin_location(const Location& location) override {
    Rule::begin_location(location);
    messages_.begin_location(location);
  }

  void add(const Event& event) override {
    if (messages_.add(event)) return;
    const auto& message = std::get<Message>(event.what);
    fault(event.time, fmt::format("a message names rank {}, which communicator {} does not have",
                                  message.peer_rank, message.communicator));
  }

  void finish() override {
    messages_.match([this](const flows::MessageEnd* send, const flows::MessageEnd* receive, bool is_certain) {
      if (send != nullptr && receive != nullptr &&
          (!is_certain || send->bytes == receive->bytes ||
           (receive->has_room && send->bytes < receive->bytes)))
        return;
      if (send != nullptr) report(*send, "to", "is never received");
      if (receive != nullptr) report(*receive, "from", "was never sent");
    });
  }

 private:
  void report(const flows::MessageEnd& end, const char* direction, const char* fate) const {
    findings().unmatched({end.location, end.time,
                          fmt::format("a message of {} bytes {} rank {} with tag {} {}", end.bytes, direction,
                                      end.peer_rank, end.tag, fate)});
  }

  flows::TraceMessages messages_;
};

}  // namespace

std::unique_ptr<Rule> launch_rule(const Rule::Setting& setting) {
  return std::make_unique<LaunchRule>(setting);
}
std::unique_ptr<Rule> message_rule(const Rule::Setting& setting) {
  return std::make_unique<MessageRule>(setting);
}

}  // namespace gpuprof::analysis
