#include "profile/line_builder.hpp"

#include <utility>

#include "common/source_files.hpp"

namespace gpuprof::profile {
namespace {

uint64_t pair_of(uint32_t high, uint32_t low) { return uint64_t{high} << 32U | low; }

}  // namespace

void LineBuilder::enter(LocationIndex thread) {
  const uint32_t region = draft_.region_of(draft_.nodes[draft_.locations[thread].stack.back().node].region);
  if (const uint32_t line = draft_.table.profile().regions[region].source.line) move(thread, line, {});
}

void LineBuilder::move(LocationIndex thread, uint32_t line, events::Attributes attributes) {
  Draft::Location& location = draft_.locations[thread];
  if (location.stack.empty()) return;
  Visit& visit = location.stack.back();
  leave(thread, visit);
  visit.blamed_line = location.stack.size() > 1 ? (&visit - 1)->blamed_line : kNone;
  visit.part = kNone;
  if (line == 0) return;

  constexpr uint32_t kOtherFile = 1U << 31U;
  const events::RegionId region = draft_.nodes[visit.node].region;
  const std::optional<uint32_t> elsewhere = attributes.find(events::kSourceLine);
  const auto [entry, is_new] =
      indexes_.try_emplace(pair_of(region, elsewhere ? *elsewhere | kOtherFile : line), lines_.size());
  if (is_new) {
    const uint32_t index = draft_.region_of(region);
    lines_.push_back(
        {index, elsewhere ? draft_.source_line(elsewhere)
                          : events::SourceLine{draft_.table.profile().regions[index].source.file, line}});
    is_users_.push_back(!is_library_file(lines_.back().source.file));
  }
  visit.own_line = entry->second;
  if (is_users_[visit.own_line] || visit.blamed_line == kNone || !is_users_[visit.blamed_line])
    visit.blamed_line = visit.own_line;
  if (Open& open = open_[pair_of(thread, visit.own_line)]; open.visits++ == 0)
    open.since = location.last_time;
}

void LineBuilder::leave(LocationIndex thread, Visit& visit) {
  const uint32_t line = std::exchange(visit.own_line, kNone);
  if (line == kNone) return;
  if (Open& open = open_[pair_of(thread, line)]; --open.visits == 0)
    lines_[line].inclusive += draft_.locations[thread].last_time - open.since;
}

NodeId LineBuilder::part_of_innermost(LocationIndex thread) {
  Visit& visit = draft_.locations[thread].stack.back();
  if (visit.part != kNone) return visit.part;
  const auto [entry, is_new] =
      parts_.try_emplace(pair_of(visit.node, visit.blamed_line), draft_.nodes.size());
  if (is_new) draft_.nodes.push_back({.location = thread, .role = draft_.nodes[visit.node].role});
  return visit.part = entry->second;
}

void LineBuilder::finish() {
  for (const auto& [key, part] : parts_) {
    const Measures measures = std::exchange(draft_.nodes[part].measures, {});
    draft_.nodes[key >> 32U].measures.include(measures);
    HostLine& line = lines_[static_cast<uint32_t>(key)];
    (draft_.nodes[part].role == Role::blocked ? line.blocked : line.exclusive) += measures.exclusive;
    line.gpu_idle += measures.gpu_idle;
  }
  std::erase_if(lines_, [](const HostLine& line) { return line.inclusive == 0 && line.gpu_idle == 0; });
  draft_.table.profile().host_lines = std::move(lines_);
}

}  // namespace gpuprof::profile
