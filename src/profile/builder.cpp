#include "profile/builder.hpp"

#include "common/text.hpp"

namespace gpuprof::profile {

using namespace events;

LocationIndex Builder::add_location(const Location& location) {
  const LocationIndex index = draft_.locations.size();
  if (!group_) group_ = draft_.definitions.process_of(location);
  draft_.locations.push_back({{.name = location.name, .kind = location.kind},
                              location.group,
                              static_cast<NodeId>(draft_.nodes.size())});
  draft_.nodes.push_back({.location = index});
  gpu_.add_location(location);
  if (location.kind == LocationKind::thread && draft_.main_thread == kNone) draft_.main_thread = index;
  return index;
}

void Builder::add(LocationIndex index, const Event& event) {
  Draft::Location& location = draft_.locations[index];
  location.result.events += event.records;
  draft_.first_time = std::min(draft_.first_time, event.time);
  if (location.is_stream()) location.last_time = event.time;
  pass_time(index, event.time);
  if (const auto* sample = std::get_if<MetricSample>(&event.what)) {
    metrics_.add(index, location.last_time, *sample, event.attributes);
  } else if (location.is_stream()) {
    gpu_.add(index, event);
  } else if (const auto* entered = std::get_if<Enter>(&event.what)) {
    enter(index, entered->region, event.attributes);
  } else if (const auto* left = std::get_if<Leave>(&event.what)) {
    leave(index, left->region, event.attributes);
  } else if (const auto* at = std::get_if<SampledLine>(&event.what)) {
    lines_.move(index, at->line, event.attributes);
  } else if (const auto* message = std::get_if<Message>(&event.what)) {
    if (message->is_send) send(index, *message);
  } else if (const auto* collective = std::get_if<Collective>(&event.what)) {
    add_bytes(index, collective->bytes_sent);
  } else if (event.is_of_threads()) {
    teams_.add(index, event);
  } else if (const auto* transfer = std::get_if<TransferBegin>(&event.what)) {
    add_bytes(index, transfer->bytes);
  } else if (const auto* program = std::get_if<ProgramBegin>(&event.what)) {
    process_.pid = event.attributes.find(kProcessId);
    take_arguments(*program);
  }
  draft_.last_time = std::max(draft_.last_time, event.time);
}

void Builder::take_arguments(const ProgramBegin& program) {
  constexpr size_t kMaxBytes = 1000;
  std::string& text = process_.arguments;
  for (const uint32_t id : program.arguments) {
    const auto word = draft_.definitions.strings.find(id);
    if (word == draft_.definitions.strings.end() || text.size() > kMaxBytes) break;
    text += (text.empty() ? "" : " ") + shell_word(std::string_view(word->second).substr(0, kMaxBytes));
  }
}

inline void Builder::pass_time(LocationIndex index, Ticks time) {
  Draft::Location& location = draft_.locations[index];
  if (time <= location.last_time) return;
  if (!location.stack.empty()) {
    const Visit& visit = location.stack.back();
    const NodeId node = visit.blamed_line == kNone ? visit.node : lines_.part_of_innermost(index);
    draft_.nodes[node].measures.exclusive += time - location.last_time;
    gpu_.host_ran(index, node, location.last_time, time);
  }
  location.last_time = time;
}

inline void Builder::enter(LocationIndex index, RegionId region, Attributes attributes) {
  Draft::Location& location = draft_.locations[index];
  const NodeId parent = location.stack.empty() ? location.root : location.stack.back().node;
  if (teams_.is_in_team(index)) {
    if (const std::optional<Visit> elsewhere = teams_.visit_of(index, parent, region))
      return location.stack.push_back(*elsewhere);
  }
  const std::optional<uint32_t> line =
      !attributes.empty() && draft_.nodes[parent].is_sampled ? attributes.find(kSourceLine) : std::nullopt;
  const NodeId node = line ? draft_.call_from(parent, region, *line) : draft_.child(parent, region);
  Visit& visit = location.stack.emplace_back(
      Visit{node, location.last_time, 0, location.stack.empty() ? kNone : location.stack.back().blamed_line});
  if (!attributes.empty() || draft_.nodes[node].role != Role::other)
    gpu_.call_entered(index, visit, attributes);
  if (draft_.nodes[node].is_sampled) lines_.enter(index);
}

// A trace with a gap may leave a region that it never entered, or not leave an inner one.
inline void Builder::leave(LocationIndex index, RegionId region, Attributes attributes) {
  const std::vector<Visit>& stack = draft_.locations[index].stack;
  size_t depth = stack.size();
  while (depth > 0 && draft_.nodes[stack[depth - 1].node].region != region) --depth;
  while (depth > 0 && stack.size() >= depth) pop(index, stack.size() == depth ? attributes : Attributes());
}

inline void Builder::pop(LocationIndex index, Attributes attributes) {
  Draft::Location& location = draft_.locations[index];
  if (location.stack.back().own_line != kNone) lines_.leave(index, location.stack.back());
  const Visit visit = location.stack.back();
  location.stack.pop_back();
  Node& node = draft_.nodes[visit.node];
  const Ticks time = location.last_time - visit.start;
  node.measures.inclusive += time;
  if (node.is_sampled) return;
  if (attributes.empty()) {
    ++node.measures.calls;
    node.measures.duration.include(time);
  } else {
    sum_attributes(node.measures, attributes.find(kCalls).value_or(1), time, attributes);
  }
  if (node.role >= Role::parallel)
    return teams_.leave(index, visit, time, attributes.find(kCalls).value_or(1));
  if (node.role != Role::other) gpu_.call_left(index, visit, location.last_time, attributes);
}

void Builder::sum_attributes(Measures& measures, uint64_t calls, Ticks time, Attributes attributes) {
  measures.calls += calls;
  const std::optional<Ticks> whole = attributes.find(kWholeTime);
  if (whole ? *whole > 0 : calls > 0) measures.duration.include(whole ? *whole : time / calls);

  const Definitions& definitions = draft_.definitions;
  const auto for_each_summed = [&](AttributeType type, auto use) {
    for (const auto& [id, value] : attributes) {
      const Attribute& attribute = definitions.attributes.at(id);
      if (attribute.use == AttributeUse::summed && attribute.type == type) use(attribute.name, value);
    }
  };
  for_each_summed(AttributeType::text, [&](const std::string& name, uint64_t text) {
    const auto found = definitions.strings.find(text);
    Part& part = measures.parts[name][found != definitions.strings.end() ? found->second : ""];
    part.calls += calls;
    part.ticks += time;
    for_each_summed(AttributeType::number,
                    [&](const std::string& number, uint64_t value) { part.sums[number] += value; });
  });
  for_each_summed(AttributeType::number,
                  [&](const std::string& number, uint64_t value) { measures.sums[number] += value; });
  measures.bytes += attributes.find(kBytesRead).value_or(0) + attributes.find(kBytesWritten).value_or(0) +
                    attributes.find(kBytesMoved).value_or(0);
}

void Builder::add_bytes(LocationIndex index, uint64_t bytes) {
  const std::vector<Visit>& stack = draft_.locations[index].stack;
  if (!stack.empty()) draft_.nodes[stack.back().node].measures.bytes += bytes;
}

void Builder::send(LocationIndex index, const Message& message) {
  add_bytes(index, message.bytes);
  const Definitions& definitions = draft_.definitions;
  const auto group = definitions.groups.find(group_.value_or(0));
  const auto receiver = peers_.find(definitions, message.communicator, message.peer_rank,
                                    group != definitions.groups.end() ? group->second.rank.value_or(0) : 0,
                                    [&](LocationId member) { return definitions.world_rank_of(member); });
  if (!receiver) return;
  Traffic& traffic = sent_.try_emplace(*receiver, Traffic{*receiver}).first->second;
  ++traffic.messages;
  traffic.bytes += message.bytes;
}

void Builder::end_location(LocationIndex index) {
  while (!draft_.locations[index].stack.empty()) pop(index, {});
  draft_.locations[index].stack.shrink_to_fit();
  gpu_.end_stream(index);
}

// Only the main thread's counts. Another thread that is in no region is most often waiting for work.
void Builder::count_outside_regions() {
  if (draft_.main_thread == kNone) return;
  const NodeId root = draft_.locations[draft_.main_thread].root;
  Ticks inside = 0;
  for (const Node& node : draft_.nodes) inside += node.parent == root ? node.measures.inclusive : 0;
  Measures& outside = draft_.nodes[root].measures;
  outside.inclusive = outside.exclusive = elapsed(inside, process_.length);
}

void Builder::take_sampling_from_metadata() {
  const auto take = [&](const char* name) {
    const auto found = process_.metadata.extract(name);
    return found ? found.mapped() : "";
  };
  const auto number = [&](const char* name) { return parse_unsigned(take(name)).value_or(0); };
  process_.sampling = {take(kSamplingClockProperty), number(kSamplingPeriodProperty),
                       number(kSamplesProperty), number(kIncompleteSamplesProperty)};
}

Profile Builder::take() && {
  for (LocationIndex index = 0; index < draft_.locations.size(); ++index) end_location(index);
  gpu_.finish(process_);
  metrics_.finish();
  lines_.finish();
  const Definitions& definitions = draft_.definitions;
  process_.begin = std::min(draft_.first_time, draft_.last_time);
  process_.length = elapsed(draft_.first_time, draft_.last_time);
  count_outside_regions();
  if (group_ && definitions.groups.contains(*group_)) {
    const LocationGroup& group = definitions.groups.at(*group_);
    process_.name = group.name;
    process_.host = group.node;
    process_.rank = group.rank;
    process_.metadata = group.metadata;
    process_.is_cut_short = process_.metadata.erase(kCutShortProperty) > 0;
    take_sampling_from_metadata();
  }
  for (const auto& [receiver, traffic] : sent_) process_.sent.push_back(traffic);

  Profile profile = std::move(draft_).take();
  profile.creator = definitions.creator;
  profile.ticks_per_second = definitions.ticks_per_second;
  profile.length = process_.length;
  profile.processes.push_back(std::move(process_));
  return profile;
}

}  // namespace gpuprof::profile
