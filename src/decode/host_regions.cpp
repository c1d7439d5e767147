#include "decode/host_regions.hpp"

#include "common/hash.hpp"
#include "common/text.hpp"
#include "decode/constructs.hpp"

namespace gpuprof::decode {
namespace {

using events::Paradigm;
using events::Region;
using events::RegionRole;

// Score-P files a library's functions under such names.
Region define_call(const spool::CallName& call) {
  if (call.paradigm == Paradigm::cuda)
    return Region::of(Paradigm::cuda, RegionRole::wrapper, call.name, call.name,
                      {call.is_driver ? "CUDRV" : "CUDART"});
  // A later release may have more of both.
  if (call.paradigm == Paradigm::pthread)
    return Region::of(call.paradigm, call.role, call.name, call.name, {"PTHREAD"});
  const Paradigm paradigm = std::min(call.paradigm, Paradigm::library);
  const RegionRole role =
      paradigm != Paradigm::library && call.role <= RegionRole::file_io ? call.role : RegionRole::wrapper;
  return Region::of(paradigm, role, call.name, call.name, {paradigm == Paradigm::mpi ? "MPI" : ""});
}

}  // namespace

const HostRegion& HostRegions::look_up_function(uint64_t address) {
  const auto [entry, is_new] = functions_.try_emplace(address);
  if (!is_new) return entry->second;
  const symbols::HostFunction function = symboliser_.function_at(address, ticks_);
  HostRegion& region = entry->second;
  region.region.hash = hash_of(function.name.mangled);
  region.is_part = function.name.is_part;
  const bool is_body = symbols::is_body_of_construct(function.name.mangled);
  if (!began_in_openmp_) began_in_openmp_ = is_body;
  if (!function.is_hidden && !(is_body && info_.has_constructs)) {
    Region defined = Region::of(Paradigm::compiler, RegionRole::function, function.name.readable,
                                function.name.mangled, function.source.first);
    defined.last_line = function.source.last_line;
    region.region.id = tables_.regions.id_of(defined);
  }
  return region;
}

const HostRegion& HostRegions::call(uint32_t id) {
  const auto [entry, is_new] = calls_.try_emplace(id);
  if (!is_new) return entry->second;
  const auto known = info_.calls.find(id);
  const bool is_mpi = id >= spool::kFirstMpiCall;
  const spool::CallName call =
      known != info_.calls.end() ? known->second
                                 : spool::CallName{.id = id,
                                                   .name = is_mpi ? "unknown MPI call" : "unknown CUDA call",
                                                   .paradigm = is_mpi ? Paradigm::mpi : Paradigm::cuda};
  if (call.paradigm == Paradigm::openmp || call.paradigm == Paradigm::openacc) {
    const Region region = region_of_construct(call, symboliser_);
    return entry->second = {
               .region = {tables_.regions.id_of(region), hash_of(region.name + region.mangled_name)},
               .is_construct = true,
               .kernel_label = region.role == RegionRole::function ? tables_.strings.id_of(region.name) : 0};
  }
  const Region region = define_call(call);
  return entry->second = {.region = {tables_.regions.id_of(region), hash_of(call.name)},
                          .issues_work = call.issues_work,
                          .is_cuda = call.paradigm == Paradigm::cuda,
                          .waits_for_signal = events::waits_for_signal(region)};
}

const LaunchSite& HostRegions::launch_site(uint32_t call_stack) {
  const auto [entry, is_new] = launch_sites_.try_emplace(call_stack);
  LaunchSite& site = entry->second;
  if (!is_new || !info_.call_stacks.contains(call_stack)) return site;
  const symbols::Symboliser::Caller caller = symboliser_.caller_of(info_.call_stacks.at(call_stack), ticks_);
  if (caller.line) site.source_line = tables_.source_lines.id_of(*caller.line);
  site.function_with_line = hash_of(caller.function_with_line);
  for (const std::string& function : caller.functions) site.functions.push_back(hash_of(function));
  return site;
}

std::optional<uint32_t> HostRegions::line_of_tail_call(uint64_t site) {
  const auto [entry, is_new] = lines_of_tail_calls_.try_emplace(site);
  if (!is_new) return entry->second;
  // As a return address does, it lies past the instruction's start.
  const std::array past_start = {site + 1};
  const bool after_stub = symboliser_.jumps_to_launch_stub(site, ticks_);
  if (const auto line = symboliser_.caller_of(past_start, ticks_, after_stub).line)
    entry->second = tables_.source_lines.id_of(*line);
  return entry->second;
}

void HostRegions::forget_addresses(uint64_t ticks) {
  recent_.fill({});
  functions_.clear();
  launch_sites_.clear();
  lines_of_tail_calls_.clear();
  ticks_ = ticks;
  valid_until_ = symboliser_.next_change_after(ticks);
}

spool::Label HostRegions::label_of(uint32_t id) const {
  return info_.labels.contains(id) ? info_.labels.at(id)
                                   : spool::Label{id, spool::LabelKind::region, "", "unknown name"};
}

const HostRegion& HostRegions::labelled(uint32_t id) {
  const auto [entry, is_new] = labels_.try_emplace(id);
  if (!is_new) return entry->second;
  const spool::Label label = label_of(id);
  if (label.kind >= spool::LabelKind::kokkos_region) {
    const Region region = region_of_kokkos(label);
    const bool is_kernel = label.kind == spool::LabelKind::kokkos_kernel;
    return entry->second = {.region = {tables_.regions.id_of(region), ~hash_of(region.group + region.name)},
                            .is_construct = region.role != RegionRole::function,
                            .kernel_label = is_kernel ? tables_.strings.id_of(region.name) : 0};
  }
  const Paradigm paradigm = label.kind == spool::LabelKind::tool   ? Paradigm::measurement
                            : label.kind == spool::LabelKind::nvtx ? Paradigm::cuda
                                                                   : Paradigm::user;
  const RegionRole role = label.kind == spool::LabelKind::tool    ? RegionRole::artificial
                          : label.kind == spool::LabelKind::phase ? RegionRole::phase
                                                                  : RegionRole::function;
  Region region = Region::of(paradigm, role, label.name, label.name);
  if (label.kind == spool::LabelKind::nvtx)
    region.group = label.domain.empty() ? "NVTX" : "NVTX Domain '" + label.domain + "'";
  return entry->second = {.region = {tables_.regions.id_of(region), ~hash_of(region.group + region.name)},
                          .repeats_frame = info_.sampling && label.domain == "NCCL"};
}

// A spool's numbers for lines, locations and regions would mean nothing.
std::optional<events::AttributeValue> HostRegions::attribute(uint64_t id, uint64_t value) {
  using events::AttributeType;
  const bool is_standard = id < events::kStandardAttributes.size();
  if (!is_standard && !info_.attributes.contains(id)) return {};
  const AttributeType type =
      is_standard ? events::kStandardAttributes.at(id).type : info_.attributes.at(id).type;
  if (type != AttributeType::number && type != AttributeType::text) return {};
  const auto [known, is_new] = attributes_.try_emplace(id, id);
  if (is_new && !is_standard) known->second = tables_.attributes.id_of(info_.attributes.at(id));
  if (type == AttributeType::number) return events::AttributeValue{known->second, value};
  const auto [text, is_new_text] = texts_.try_emplace(value);
  if (is_new_text) text->second = tables_.strings.id_of(label_of(value).name);
  return events::AttributeValue{known->second, text->second};
}

std::string HostRegions::name_of_thread(const spool::Thread& thread, bool is_worker) const {
  if (info_.thread_names.contains(thread.tid)) return info_.thread_names.at(thread.tid);
  if (thread.index == 0) return "Master thread";
  return (is_worker || began_in_openmp_.value_or(false) ? "OMP thread " : "Pthread thread ") +
         std::to_string(thread.index);
}

uint32_t HostRegions::pause() {
  const std::string name(events::kPauseRegion);
  return tables_.regions.id_of(Region::of(Paradigm::user, RegionRole::artificial, name, name));
}

std::optional<uint32_t> HostRegions::start_up(uint64_t kind) {
  constexpr std::array kNames = {events::kCudaStartUpRegion, events::kModuleLoadingRegion,
                                 events::kSetUpRegion};
  if (kind >= kNames.size()) return {};
  const std::string name(kNames.at(kind));
  const Paradigm paradigm = name == events::kSetUpRegion ? Paradigm::measurement : Paradigm::cuda;
  return tables_.regions.id_of(Region::of(paradigm, RegionRole::artificial, name, name));
}

uint32_t HostRegions::user_counter(uint32_t label) {
  const auto [entry, is_new] = user_counters_.try_emplace(label);
  if (!is_new) return entry->second;
  const events::MetricMember member{
      .name = label_of(label).name, .span = events::MetricMember::Span::point, .is_integer = false};
  return entry->second =
             tables_.metrics.id_of({.members = {member}, .recorder = events::Metric::Recorder::user});
}

uint32_t HostRegions::cpu_counters() {
  if (!cpu_counters_) {
    events::Metric metric{.members = {}, .is_per_region = true, .recorder = events::Metric::Recorder::cpu};
    for (const std::string& name : info_.cpu_events) metric.members.push_back({name, true});
    cpu_counters_ = tables_.metrics.id_of(metric);
  }
  return *cpu_counters_;
}

}  // namespace gpuprof::decode
