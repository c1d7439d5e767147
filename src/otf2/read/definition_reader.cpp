#include "otf2/read/definition_reader.hpp"

#include <algorithm>
#include <memory>

#include "common/demangle.hpp"
#include "common/text.hpp"
#include "otf2/conventions.hpp"
#include "otf2/errors.hpp"
#include "otf2/read/callback_guard.hpp"

namespace gpuprof::otf2 {
namespace {

using namespace events;

constexpr std::string_view kRankPrefix = "MPI Rank ";

LocationKind kind_of_location(OTF2_LocationType type) {
  if (type == OTF2_LOCATION_TYPE_CPU_THREAD) return LocationKind::thread;
  if (type == OTF2_LOCATION_TYPE_ACCELERATOR_STREAM) return LocationKind::stream;
  return type == OTF2_LOCATION_TYPE_METRIC ? LocationKind::metrics : LocationKind::unknown;
}

RegionRole role_of(OTF2_RegionRole role, std::string_view file) {
  if (file.ends_with("_KERNEL")) return RegionRole::kernel;
  if (file == kMemsetFile) return RegionRole::memset;
  const auto known = static_cast<RegionRole>(std::ranges::find(kRoles, role) - kRoles.begin());
  return known != RegionRole::memset && static_cast<size_t>(known) < kRoles.size() ? known
                                                                                   : RegionRole::function;
}

Paradigm paradigm_of(OTF2_Paradigm paradigm, OTF2_RegionRole role) {
  if (paradigm == OTF2_PARADIGM_NONE)
    return role == OTF2_REGION_ROLE_FILE_IO ? Paradigm::io : Paradigm::library;
  const size_t known = std::ranges::find(kParadigms, paradigm) - kParadigms.begin();
  return known < kParadigms.size() ? static_cast<Paradigm>(known) : Paradigm::compiler;
}

// Each member function takes the fields of the OTF2 record of its name.
class Collector {
 public:
  Collector(Definitions& definitions, Vocabulary& vocabulary)
      : definitions_(definitions), vocabulary_(vocabulary) {}

  void clock(uint64_t resolution, uint64_t offset, uint64_t length, uint64_t /*realtime*/) {
    definitions_.ticks_per_second = resolution;
    definitions_.begin = offset;
    definitions_.length = length;
  }

  void string(OTF2_StringRef id, const char* value) {
    definitions_.strings[id] = value;
    if (const auto* found = std::ranges::find(kCopyKindNames, value); found != kCopyKindNames.end()) {
      vocabulary_.copy_kinds[id] = static_cast<CopyKind>(found - kCopyKindNames.begin());
    }
  }

  void tree_node(OTF2_SystemTreeNodeRef id, OTF2_StringRef name, OTF2_StringRef /*kind*/,
                 OTF2_SystemTreeNodeRef /*parent*/) {
    node_names_[id] = name;
  }

  void location_group(OTF2_LocationGroupRef id, OTF2_StringRef name, OTF2_LocationGroupType type,
                      OTF2_SystemTreeNodeRef node, OTF2_LocationGroupRef creator) {
    LocationGroup& group = definitions_.groups[id] = {text(name)};
    if (type == OTF2_LOCATION_GROUP_TYPE_PROCESS) group.kind = GroupKind::process;
    if (type == OTF2_LOCATION_GROUP_TYPE_ACCELERATOR) group.kind = GroupKind::accelerator;
    if (creator != OTF2_UNDEFINED_LOCATION_GROUP) group.creator = creator;
    if (node_names_.contains(node)) group.node = text(node_names_.at(node));
    if (group.name.starts_with(kRankPrefix))
      group.rank = parse_unsigned(group.name.substr(kRankPrefix.size()));
  }

  void group_property(OTF2_LocationGroupRef group, OTF2_StringRef name, OTF2_Type type,
                      OTF2_AttributeValue value) {
    if (type == OTF2_TYPE_STRING && definitions_.groups.contains(group))
      definitions_.groups.at(group).metadata[text(name)] = text(value.stringRef);
  }

  void location(OTF2_LocationRef id, OTF2_StringRef name, OTF2_LocationType type, uint64_t events,
                OTF2_LocationGroupRef group) {
    location_indexes_[id] = definitions_.locations.size();
    definitions_.locations.push_back({id, text(name), kind_of_location(type), group, events});
  }

  void location_property(OTF2_LocationRef id, OTF2_StringRef name, OTF2_Type /*type*/,
                         OTF2_AttributeValue /*value*/) {
    if (text(name) == "CUDA_NULL_STREAM" && location_indexes_.contains(id))
      definitions_.locations[location_indexes_.at(id)].is_null_stream = true;
  }

  void region(OTF2_RegionRef id, OTF2_StringRef name, OTF2_StringRef mangled, OTF2_StringRef /*description*/,
              OTF2_RegionRole role, OTF2_Paradigm paradigm, OTF2_RegionFlag /*flags*/, OTF2_StringRef file,
              uint32_t first_line, uint32_t last_line) {
    Region& region = definitions_.regions[id] =
        Region::of(paradigm_of(paradigm, role), role_of(role, text(file)), text(name), text(mangled),
                   {text(file), first_line});
    region.last_line = last_line;
    // The tool that wrote it may have failed to demangle a long name.
    if (region.kind != RegionKind::annotation) region.name = demangled(region.name);
    // OTF2 has no paradigm for NCCL.
    if (region.kind == RegionKind::kernel) region.paradigm = paradigm_of_kernel(region.name);
    if (!is_ours()) infer_paradigm(region);
  }

  void calling_context(OTF2_CallingContextRef id, OTF2_RegionRef region, OTF2_SourceCodeLocationRef /*line*/,
                       OTF2_CallingContextRef parent) {
    // A parent is defined first, so none can be its own ancestor.
    if (!vocabulary_.calling_contexts.contains(parent)) parent = OTF2_UNDEFINED_CALLING_CONTEXT;
    vocabulary_.calling_contexts.try_emplace(id, Vocabulary::CallingContext{region, parent});
  }

  void file(OTF2_IoFileRef id, OTF2_StringRef name, OTF2_SystemTreeNodeRef /*scope*/) {
    file_names_[id] = name;
  }

  void file_handle(OTF2_IoHandleRef id, OTF2_StringRef name, OTF2_IoFileRef file,
                   OTF2_IoParadigmRef /*paradigm*/, OTF2_IoHandleFlag /*flags*/,
                   OTF2_CommRef /*communicator*/, OTF2_IoHandleRef /*parent*/) {
    if (!is_ours())
      vocabulary_.files_of_handles[id] = file_names_.contains(file) ? file_names_.at(file) : name;
  }

  void source_line(OTF2_SourceCodeLocationRef id, OTF2_StringRef file, uint32_t line) {
    definitions_.source_lines[id] = {text(file), line};
  }

  void group(OTF2_GroupRef id, OTF2_StringRef name, OTF2_GroupType type, OTF2_Paradigm paradigm,
             OTF2_GroupFlag flags, uint32_t count, const uint64_t* members) {
    std::vector<LocationId>& all = locations_of_paradigm_[paradigm];
    if (type == OTF2_GROUP_TYPE_REGIONS && text(name) == kThrottledGroup) {
      throttled_.insert(throttled_.end(), members, members + count);
    } else if (type == OTF2_GROUP_TYPE_COMM_LOCATIONS) {
      all.assign(members, members + count);
      rank_groups_[id].ranks = all;
    } else if (type == OTF2_GROUP_TYPE_COMM_SELF) {
      rank_groups_[id].is_self = true;
    } else if (type == OTF2_GROUP_TYPE_COMM_GROUP && (flags & OTF2_GROUP_FLAG_GLOBAL_MEMBERS) != 0) {
      rank_groups_[id].ranks = all;
    } else if (type == OTF2_GROUP_TYPE_COMM_GROUP) {
      std::vector<LocationId>& ranks = rank_groups_[id].ranks;
      for (const uint64_t index : std::span(members, count))
        ranks.push_back(index < all.size() ? all[index] : OTF2_UNDEFINED_LOCATION);
      if (paradigm == OTF2_PARADIGM_MPI) definitions_.rank_groups[id] = ranks;
    }
  }

  void communicator(OTF2_CommRef id, OTF2_StringRef /*name*/, OTF2_GroupRef group, OTF2_CommRef /*parent*/,
                    OTF2_CommFlag /*flags*/) {
    definitions_.communicators[id] = rank_groups_[group];
  }

  void intercommunicator(OTF2_CommRef id, OTF2_StringRef /*name*/, OTF2_GroupRef one, OTF2_GroupRef other,
                         OTF2_CommRef /*common*/, OTF2_CommFlag /*flags*/) {
    definitions_.communicators[id] = {rank_groups_[one].ranks, rank_groups_[other].ranks};
  }

  void window(OTF2_RmaWinRef id, OTF2_StringRef /*name*/, OTF2_CommRef communicator,
              OTF2_RmaWinFlag /*flags*/) {
    definitions_.communicator_of_window[id] = communicator;
  }

  void metric_member(OTF2_MetricMemberRef id, OTF2_StringRef name, OTF2_StringRef /*description*/,
                     OTF2_MetricType type, OTF2_MetricMode mode, OTF2_Type /*value_type*/, OTF2_Base /*base*/,
                     int64_t /*exponent*/, OTF2_StringRef /*unit*/) {
    members_[id] = {{text(name), mode == OTF2_METRIC_ACCUMULATED_START}, type == OTF2_METRIC_TYPE_OTHER};
  }

  void metric_class(OTF2_MetricRef id, uint8_t count, const OTF2_MetricMemberRef* members,
                    OTF2_MetricOccurrence occurrence, OTF2_RecorderKind /*recorder*/) {
    Metric& metric = definitions_.metrics[id] = {};
    metric.is_per_region = occurrence != OTF2_METRIC_ASYNCHRONOUS;
    metric.from_plugin =
        occurrence == OTF2_METRIC_ASYNCHRONOUS && definitions_.creator.starts_with("Score-P");
    for (const OTF2_MetricMemberRef member : std::span(members, count)) {
      metric.members.push_back(members_[member].member);
      metric.from_plugin &= members_[member].is_of_other_type;
    }
  }

  void metric_instance(OTF2_MetricRef id, OTF2_MetricRef metric_class, OTF2_LocationRef /*recorder*/,
                       OTF2_MetricScope /*kind*/, uint64_t /*scope*/) {
    const Metric metric = definitions_.metrics[metric_class];
    definitions_.metrics[id] = metric;
  }

  void parameter(OTF2_ParameterRef id, OTF2_StringRef name, OTF2_ParameterType /*type*/) {
    if (definitions_.strings.contains(name) && definitions_.strings.at(name) == kLineParameterName)
      vocabulary_.line_parameter = id;
    const auto known = std::ranges::find(definitions_.attributes, text(name), &Attribute::name);
    if (known != definitions_.attributes.end() && known->use == AttributeUse::parameter)
      vocabulary_.parameters[id] = known - definitions_.attributes.begin();
    definitions_.links_launches |= text(name) == kCallsite.name();
  }

  // Of another tool's, only those that are standard here have a known meaning.
  void attribute(OTF2_AttributeRef id, OTF2_StringRef name, OTF2_StringRef description, OTF2_Type type) {
    const size_t index = std::ranges::find(kAttributeTypes, type) - kAttributeTypes.begin();
    std::vector<Attribute>& all = definitions_.attributes;
    const Attribute read{
        text(name), text(description), static_cast<AttributeType>(index),
        text(description).ends_with(kSummedMark) ? AttributeUse::summed : AttributeUse::plain};
    const size_t known =
        std::ranges::find_if(
            all, [&](const Attribute& each) { return each.name == read.name && each.type == read.type; }) -
        all.begin();
    if (known == all.size() && is_ours() && index < kAttributeTypes.size()) all.push_back(read);
    if (known < all.size()) vocabulary_.attributes[id] = known;
  }

  // Groups may come before what they hold.
  void finish() {
    for (const uint64_t region : throttled_) {
      if (definitions_.regions.contains(region)) definitions_.regions.at(region).is_throttled = true;
    }
    const std::vector<LocationId>& world = locations_of_paradigm_[OTF2_PARADIGM_MPI];
    for (uint32_t rank = 0; rank < world.size(); ++rank) {
      if (!location_indexes_.contains(world[rank])) continue;
      const auto group =
          definitions_.groups.find(definitions_.locations[location_indexes_.at(world[rank])].group);
      if (group == definitions_.groups.end()) continue;
      // A trace of only some ranks has their true numbers in their names.
      if (!group->second.rank) group->second.rank = rank;
      definitions_.world_ranks[world[rank]] = *group->second.rank;
    }
  }

  CallbackGuard guard;

 private:
  struct Member {
    MetricMember member;
    bool is_of_other_type = false;
  };

  bool is_ours() const { return definitions_.creator.starts_with("gpuprof"); }
  const std::string& text(OTF2_StringRef id) { return definitions_.strings[id]; }

  Definitions& definitions_;
  Vocabulary& vocabulary_;
  std::unordered_map<OTF2_IoFileRef, OTF2_StringRef> file_names_;
  std::unordered_map<OTF2_SystemTreeNodeRef, OTF2_StringRef> node_names_;
  std::unordered_map<LocationId, size_t> location_indexes_;
  std::vector<uint64_t> throttled_;
  std::unordered_map<OTF2_Paradigm, std::vector<LocationId>> locations_of_paradigm_;
  std::unordered_map<OTF2_GroupRef, Communicator> rank_groups_;
  std::unordered_map<OTF2_MetricMemberRef, Member> members_;
};

template <auto kHandler, class... Fields>
OTF2_CallbackCode call(void* user_data, Fields... fields) {
  auto& collector = *static_cast<Collector*>(user_data);
  return collector.guard.run([&] { (collector.*kHandler)(fields...); });
}

void set_callbacks(OTF2_GlobalDefReaderCallbacks* table) {
#define GPUPROF_READ(Record, handler) \
  GPUPROF_OTF2(OTF2_GlobalDefReaderCallbacks_Set##Record##Callback, table, call<&Collector::handler>)
  GPUPROF_READ(ClockProperties, clock);
  GPUPROF_READ(String, string);
  GPUPROF_READ(SystemTreeNode, tree_node);
  GPUPROF_READ(LocationGroup, location_group);
  GPUPROF_READ(LocationGroupProperty, group_property);
  GPUPROF_READ(Location, location);
  GPUPROF_READ(LocationProperty, location_property);
  GPUPROF_READ(Region, region);
  GPUPROF_READ(SourceCodeLocation, source_line);
  GPUPROF_READ(CallingContext, calling_context);
  GPUPROF_READ(IoRegularFile, file);
  GPUPROF_READ(IoHandle, file_handle);
  GPUPROF_READ(Group, group);
  GPUPROF_READ(Comm, communicator);
  GPUPROF_READ(InterComm, intercommunicator);
  GPUPROF_READ(RmaWin, window);
  GPUPROF_READ(MetricMember, metric_member);
  GPUPROF_READ(MetricClass, metric_class);
  GPUPROF_READ(MetricInstance, metric_instance);
  GPUPROF_READ(Parameter, parameter);
  GPUPROF_READ(Attribute, attribute);
#undef GPUPROF_READ
}

}  // namespace

void read_global_definitions(OTF2_Reader* reader, uint64_t limit, Definitions& definitions,
                             Vocabulary& vocabulary) {
  const std::unique_ptr<OTF2_GlobalDefReaderCallbacks, void (*)(OTF2_GlobalDefReaderCallbacks*)> callbacks(
      check(OTF2_GlobalDefReaderCallbacks_New(), "OTF2_GlobalDefReaderCallbacks_New"),
      OTF2_GlobalDefReaderCallbacks_Delete);
  set_callbacks(callbacks.get());
  Collector collector(definitions, vocabulary);
  OTF2_GlobalDefReader* file = GPUPROF_OTF2(OTF2_Reader_GetGlobalDefReader, reader);
  GPUPROF_OTF2(OTF2_Reader_RegisterGlobalDefCallbacks, reader, file, callbacks.get(), &collector);
  uint64_t expected = 0;
  GPUPROF_OTF2(OTF2_Reader_GetNumberOfGlobalDefinitions, reader, &expected);
  uint64_t count = 0;
  const OTF2_ErrorCode result = OTF2_Reader_ReadGlobalDefinitions(reader, file, limit, &count);
  collector.guard.rethrow();
  check(result, "OTF2_Reader_ReadGlobalDefinitions");
  GPUPROF_OTF2(OTF2_Reader_CloseGlobalDefReader, reader, file);
  if (count != expected) {
    throw Otf2Error("it holds " + std::to_string(count) + " definitions, and the anchor says " +
                    std::to_string(expected));
  }
  if (definitions.ticks_per_second == 0) throw Otf2Error("it does not define a clock");
  collector.finish();
}

}  // namespace gpuprof::otf2
