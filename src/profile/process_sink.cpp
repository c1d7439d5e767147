#include "profile/process_sink.hpp"

namespace gpuprof::profile {
namespace {

constexpr events::GroupId kProcessGroup = 0;

template <class Item>
void copy_new(const events::Table<Item>& table, std::unordered_map<uint32_t, Item>& copies) {
  for (auto id = static_cast<uint32_t>(copies.size()); id < table.size(); ++id) copies[id] = table[id];
}

}  // namespace

class ProcessSink::Location final : public events::LocationSink {
 public:
  Location(ProcessSink& process, LocationIndex index) : process_(process), index_(index) {}

 private:
  void write(const events::Event& event) override {
    if (process_.count_definitions() != process_.copied_) [[unlikely]]
      process_.copy_new_definitions();
    process_.builder_.add(index_, event);
  }

  ProcessSink& process_;
  const LocationIndex index_;
};

ProcessSink::ProcessSink() {
  definitions_.ticks_per_second = 1'000'000'000;
  definitions_.groups[kProcessGroup] = {"Process", events::GroupKind::process};
}

std::unique_ptr<events::LocationSink> ProcessSink::open(events::LocationLayout& location) {
  const events::GroupId group = location.context ? *location.context + 1 : kProcessGroup;
  if (location.context) {
    const events::Gpu& gpu = layout.gpus.at(layout.gpu_of_context.at(*location.context));
    definitions_.groups[group] = {.name = events::name_of_context(*location.context),
                                  .kind = events::GroupKind::accelerator,
                                  .creator = kProcessGroup,
                                  .node = events::name_of_gpu(gpu.number)};
  }
  locations_.push_back(&location);
  return std::make_unique<Location>(*this, builder_.add_location({location.id, location.name, location.kind,
                                                                  group, 0, location.is_null_stream}));
}

void ProcessSink::copy_new_definitions() {
  copied_ = count_definitions();
  copy_new(tables.strings, definitions_.strings);
  copy_new(tables.regions, definitions_.regions);
  copy_new(tables.source_lines, definitions_.source_lines);
  copy_new(tables.metrics, definitions_.metrics);
  while (definitions_.attributes.size() < tables.attributes.size())
    definitions_.attributes.push_back(tables.attributes[definitions_.attributes.size()]);
  for (auto id = static_cast<uint32_t>(definitions_.communicators.size()); id < tables.communicators.size();
       ++id) {
    const events::CommunicatorDefinition& communicator = tables.communicators[id];
    definitions_.communicators[id] = {events::ranks_in(communicator.group),
                                      events::ranks_in(communicator.other_group),
                                      communicator.key == events::CommunicatorDefinition::kSelfKey};
  }
  definitions_.groups[kProcessGroup].rank = layout.mpi_rank;
}

Profile ProcessSink::take() {
  copy_new_definitions();
  for (const events::RegionId id : tables.throttled) definitions_.regions[id].is_throttled = true;
  events::LocationGroup& process = definitions_.groups[kProcessGroup];
  if (layout.mpi_rank) process.name = "MPI Rank " + std::to_string(*layout.mpi_rank);
  process.node = layout.host;
  process.metadata = layout.metadata;
  Profile profile = std::move(builder_).take();
  for (size_t index = 0; index < locations_.size(); ++index)
    profile.locations[index].name = locations_[index]->name;
  return profile;
}

}  // namespace gpuprof::profile
