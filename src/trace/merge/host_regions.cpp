#include "trace/merge/host_regions.hpp"

#include "common/hash.hpp"
#include "common/text.hpp"
#include "trace/conventions.hpp"

namespace gpuprof::trace {
namespace {

RegionDefinition define_call(const spool::CallName& call) {
  // By spool::MpiRole.
  constexpr std::array<OTF2_RegionRole, 9> kMpiRoles = {
      OTF2_REGION_ROLE_FUNCTION,     OTF2_REGION_ROLE_POINT2POINT,  OTF2_REGION_ROLE_BARRIER,
      OTF2_REGION_ROLE_COLL_ONE2ALL, OTF2_REGION_ROLE_COLL_ALL2ONE, OTF2_REGION_ROLE_COLL_ALL2ALL,
      OTF2_REGION_ROLE_COLL_OTHER,   OTF2_REGION_ROLE_RMA,          OTF2_REGION_ROLE_FILE_IO};
  if (!call.is_mpi) {
    return {call.name,
            call.name,
            OTF2_REGION_ROLE_WRAPPER,
            OTF2_PARADIGM_CUDA,
            {call.is_driver ? kDriverFile : kRuntimeFile}};
  }
  const auto role = static_cast<size_t>(call.mpi_role);
  return {call.name, call.name, kMpiRoles[role < kMpiRoles.size() ? role : 0], OTF2_PARADIGM_MPI, {kMpiFile}};
}

}  // namespace

const HostRegion& HostRegions::look_up_function(uint64_t address) {
  const auto [entry, is_new] = functions_.try_emplace(address);
  if (!is_new) return entry->second;
  const HostFunction function = symboliser_.function_at(address, ticks_);
  HostRegion& region = entry->second;
  region.region.hash = hash_of(function.name.mangled);
  region.is_part = function.name.is_part;
  if (!began_in_openmp_)
    began_in_openmp_ = contains_any(function.name.mangled, {"._omp_fn.", "omp_outlined"});
  if (!function.is_hidden) {
    region.region.id =
        tables_.regions.id_of({.name = function.name.readable,
                               .mangled_name = function.name.mangled,
                               .source = function.source.first,
                               .last_line = function.source.last_line,
                               .group = facts_.throttled.contains(address) ? kThrottledRegions : ""});
  }
  return region;
}

const HostRegion& HostRegions::call(uint32_t id) {
  const auto [entry, is_new] = calls_.try_emplace(id);
  if (!is_new) return entry->second;
  const auto known = facts_.calls.find(id);
  const bool is_mpi = id >= spool::kFirstMpiCall;
  const spool::CallName call =
      known != facts_.calls.end()
          ? known->second
          : spool::CallName{
                .id = id, .name = is_mpi ? "unknown MPI call" : "unknown CUDA call", .is_mpi = is_mpi};
  return entry->second = {.region = {tables_.regions.id_of(define_call(call)), hash_of(call.name)},
                          .issues_work = call.issues_work,
                          .is_mpi = call.is_mpi};
}

const LaunchSite& HostRegions::launch_site(uint32_t call_stack) {
  const auto [entry, is_new] = launch_sites_.try_emplace(call_stack);
  LaunchSite& site = entry->second;
  if (!is_new || !facts_.call_stacks.contains(call_stack)) return site;
  const Symboliser::Caller caller = symboliser_.caller_of(facts_.call_stacks.at(call_stack), ticks_);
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
  return facts_.labels.contains(id) ? facts_.labels.at(id)
                                    : spool::Label{id, spool::LabelKind::region, "", "unknown name"};
}

RegionStack::Region HostRegions::label(uint32_t id) {
  const auto [entry, is_new] = labels_.try_emplace(id);
  if (!is_new) return entry->second;
  const spool::Label label = label_of(id);
  RegionDefinition region{.name = label.name, .mangled_name = label.name, .paradigm = OTF2_PARADIGM_USER};
  if (label.kind == spool::LabelKind::phase) {
    region.role = OTF2_REGION_ROLE_CODE;
    region.flags = OTF2_REGION_FLAG_PHASE;
  } else if (label.kind == spool::LabelKind::tool) {
    region.role = OTF2_REGION_ROLE_ARTIFICIAL;
    region.paradigm = OTF2_PARADIGM_MEASUREMENT_SYSTEM;
  } else if (label.kind == spool::LabelKind::nvtx) {
    region.paradigm = OTF2_PARADIGM_CUDA;
    region.group = label.domain.empty() ? "NVTX" : "NVTX Domain '" + label.domain + "'";
  }
  return entry->second = {tables_.regions.id_of(region), ~hash_of(region.group + region.name)};
}

std::string HostRegions::name_of_thread(const spool::Thread& thread) const {
  if (facts_.thread_names.contains(thread.tid)) return facts_.thread_names.at(thread.tid);
  if (thread.index == 0) return "Master thread";
  return (began_in_openmp_.value_or(false) ? "OMP thread " : "Pthread thread ") +
         std::to_string(thread.index);
}

uint32_t HostRegions::pause() {
  const std::string name(events::kPauseRegion);
  return tables_.regions.id_of({name, name, OTF2_REGION_ROLE_ARTIFICIAL, OTF2_PARADIGM_USER});
}

uint32_t HostRegions::user_counter(uint32_t label) {
  const auto [entry, is_new] = user_counters_.try_emplace(label);
  if (!is_new) return entry->second;
  const MetricMemberDefinition member{
      label_of(label).name, "", "#", OTF2_METRIC_TYPE_USER, OTF2_METRIC_ABSOLUTE_POINT, OTF2_TYPE_DOUBLE};
  return entry->second = tables_.metrics.id_of({{member}, OTF2_METRIC_ASYNCHRONOUS, OTF2_RECORDER_KIND_CPU});
}

uint32_t HostRegions::cpu_counters() {
  if (!cpu_counters_) {
    MetricDefinition metric{{}, OTF2_METRIC_SYNCHRONOUS_STRICT, OTF2_RECORDER_KIND_CPU};
    for (const std::string& name : facts_.cpu_events)
      metric.members.push_back({name, "", "#", OTF2_METRIC_TYPE_PAPI, OTF2_METRIC_ACCUMULATED_START});
    cpu_counters_ = tables_.metrics.id_of(metric);
  }
  return *cpu_counters_;
}

}  // namespace gpuprof::trace
