#include "counters/catalogue/requested_metrics.hpp"

#include <algorithm>
#include <cmath>

#include "common/settings.hpp"
#include "common/text.hpp"
#include "counters/catalogue/event_name.hpp"
#include "counters/catalogue/passes.hpp"
#include "counters/catalogue/portable_events.hpp"

namespace gpuprof::counters {
namespace {

using cuda::Sensor;

struct Member {
  std::string_view group;
  std::string_view name;
  // "" if the name is the event's.
  std::string_view event{};
};

#define STALL(reason) \
  Member { "stalls", "stall_" reason, "smsp__warp_issue_stalled_" reason "_per_warp_active.pct" }

// GH100 needs two passes for FP16 and for 8-bit integers, so without replay it has only these parts of them.
#define TENSOR_OPS(group)                                                                             \
  Member{group, "tensor_ops_fp64"}, {group, "tensor_ops_tf32"}, {group, "tensor_ops_fp16"},           \
      {group, "tensor_ops_bf16"}, {group, "tensor_ops_fp8"}, {group, "tensor_ops_int8"},              \
      {group, "tensor_ops_fp16_of_wgmma", "sm__ops_path_tensor_op_hgmma_src_fp16.sum"},               \
      {group, "tensor_ops_fp16_of_mma_to_fp32", "sm__ops_path_tensor_op_hmma_src_fp16_dst_fp32.sum"}, \
      {group, "tensor_ops_fp16_of_mma_to_fp16", "sm__ops_path_tensor_op_hmma_src_fp16_dst_fp16.sum"}, \
      {group, "tensor_ops_int8_of_wgmma", "sm__ops_path_tensor_op_igmma_src_int8.sum"}, {             \
    group, "tensor_ops_int8_of_mma", "sm__ops_path_tensor_op_imma_src_int8.sum"                       \
  }

// A member that needs several passes by itself is counted only with replay.
constexpr Member kMembers[] = {
    {"roofline", "flops_fp32"},
    {"roofline", "flops_fp64"},
    {"roofline", "flops_fp16"},
    {"roofline", "tensor_instructions"},
    {"roofline", "instructions"},
    {"roofline", "dram_read_bytes"},
    {"roofline", "dram_write_bytes"},
    {"roofline", "l2_bytes"},
    {"roofline", "l1_bytes"},
    {"roofline", "shared_wavefronts", "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"},
    TENSOR_OPS("roofline"),
    {"memory", "dram_read_bytes"},
    {"memory", "dram_write_bytes"},
    {"memory", "l2_read_bytes"},
    {"memory", "l2_write_bytes"},
    {"memory", "l1_hit_rate"},
    {"memory", "l2_hit_rate"},
    {"memory", "global_load_bytes"},
    {"memory", "global_store_bytes"},
    {"memory", "global_load_requests", "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum"},
    {"memory", "global_store_requests", "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum"},
    {"memory", "shared_wavefronts", "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"},
    {"memory", "bank_conflicts"},
    {"occupancy", "occupancy"},
    {"occupancy", "warps_launched"},
    {"occupancy", "instructions"},
    {"occupancy", "warp_efficiency"},
    {"occupancy", "branch_efficiency"},
    {"occupancy", "sm_activity", "sm__cycles_active.avg.pct_of_peak_sustained_elapsed"},
    {"occupancy", "issue_activity", "smsp__issue_active.avg.pct_of_peak_sustained_active"},
    {"occupancy", "eligible_warps", "smsp__warps_eligible.avg.per_cycle_active"},
    {"limits", "dram__throughput.avg.pct_of_peak_sustained_elapsed"},
    {"limits", "lts__t_sectors.avg.pct_of_peak_sustained_elapsed"},
    {"limits", "l1tex__data_pipe_lsu_wavefronts.avg.pct_of_peak_sustained_elapsed"},
    {"limits", "sm__pipe_alu_cycles_active.avg.pct_of_peak_sustained_elapsed"},
    {"limits", "sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_elapsed"},
    {"limits", "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed"},
    {"limits", "sm__inst_executed_pipe_xu.avg.pct_of_peak_sustained_elapsed"},
    {"limits", "lts__d_atomic_input_cycles_active.max.pct_of_peak_sustained_elapsed"},
    {"limits", "lts__d_atomic_input_cycles_active.avg.pct_of_peak_sustained_elapsed"},
    {"limits", "sm__cycles_active.max.pct_of_peak_sustained_elapsed"},
    {"limits", "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct"},
    {"limits", "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct"},
    {"limits", "smsp__inst_executed_op_local_ld.sum"},
    {"limits", "smsp__inst_executed_op_local_st.sum"},
    {"model", "blocks_launched"},
    {"model", "warps_launched"},
    {"model", "instructions"},
    {"model", "busiest_scheduler_instructions", "smsp__inst_executed.max"},
    {"model", "fma_pipe_instructions", "sm__inst_executed_pipe_fma.sum"},
    {"model", "alu_pipe_instructions", "sm__inst_executed_pipe_alu.sum"},
    {"model", "fp64_pipe_instructions", "sm__inst_executed_pipe_fp64.sum"},
    {"model", "special_pipe_instructions", "sm__inst_executed_pipe_xu.sum"},
    {"model", "barrier_pipe_instructions", "sm__inst_executed_pipe_adu.sum"},
    {"model", "constant_loads", "smsp__inst_executed_op_ldc.sum"},
    {"model", "branches", "smsp__inst_executed_op_branch.sum"},
    {"model", "tensor_instructions"},
    {"model", "shared_loads", "smsp__inst_executed_op_shared_ld.sum"},
    {"model", "shared_wavefronts", "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"},
    {"model", "l1_wavefronts", "l1tex__data_pipe_lsu_wavefronts.sum"},
    {"model", "global_load_requests", "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum"},
    {"model", "global_store_requests", "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum"},
    {"model", "global_load_bytes"},
    {"model", "global_store_bytes"},
    {"model", "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct"},
    {"model", "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct"},
    {"model", "l2_read_requests", "lts__t_requests_srcunit_tex_op_read.sum"},
    {"model", "l2_write_requests", "lts__t_requests_srcunit_tex_op_write.sum"},
    {"model", "l2_read_bytes"},
    {"model", "l2_write_bytes"},
    {"model", "l2_atomic_sectors", "lts__t_sectors_srcunit_tex_op_atom.sum"},
    {"model", "l2_reduction_sectors", "lts__t_sectors_srcunit_tex_op_red.sum"},
    {"model", "busiest_slice_atomics", "lts__t_requests_op_atom.max"},
    {"model", "busiest_slice_reductions", "lts__t_requests_op_red.max"},
    {"model", "mean_slice_atomics", "lts__t_requests_op_atom.avg"},
    {"model", "mean_slice_reductions", "lts__t_requests_op_red.avg"},
    {"model", "dram_read_bytes"},
    {"model", "dram_write_bytes"},
    {"model", "heavy_fma_pipe_instructions", "sm__inst_executed_pipe_fmaheavy.sum"},
    {"model", "texture_instructions", "smsp__inst_executed_op_texture.sum"},
    {"model", "smsp__inst_executed_op_local_ld.sum"},
    {"model", "smsp__inst_executed_op_local_st.sum"},
    {"model", "local_load_sectors", "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum"},
    {"model", "local_store_sectors", "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum"},
    {"model", "bank_conflicts"},
    TENSOR_OPS("model"),
    {"model", "asynchronous_copy_instructions", "smsp__inst_executed_op_ldgsts.sum"},
    STALL("barrier"),
    STALL("branch_resolving"),
    STALL("dispatch_stall"),
    STALL("drain"),
    STALL("lg_throttle"),
    STALL("long_scoreboard"),
    STALL("math_pipe_throttle"),
    STALL("membar"),
    STALL("mio_throttle"),
    STALL("no_instruction"),
    STALL("not_selected"),
    STALL("short_scoreboard"),
    STALL("sleeping"),
    STALL("tex_throttle"),
    STALL("wait"),
};

#undef TENSOR_OPS
#undef STALL

constexpr Member kTracks[] = {
    {"sm", "SM activity", "sm__cycles_active.avg.pct_of_peak_sustained_elapsed"},
    {"dram", "DRAM read throughput", "dram_read_bytes"},
    {"dram", "DRAM write throughput", "dram_write_bytes"},
    {"l2", "L2 throughput", "lts__t_bytes.sum"},
    {"tensor", "Tensor core activity",
     "sm__pipe_tensor_cycles_active_realtime.avg.pct_of_peak_sustained_elapsed"},
};

constexpr std::pair<std::string_view, Sensor> kSensors[] = {
    {"power", Sensor::power_milliwatts},    {"power", Sensor::energy_millijoules},
    {"energy", Sensor::energy_millijoules}, {"temperature", Sensor::temperature_celsius},
    {"clocks", Sensor::sm_megahertz},       {"clocks", Sensor::memory_megahertz},
    {"throttle", Sensor::throttle_reasons}};

constexpr auto kShortestPeriod = std::chrono::microseconds(50);
constexpr auto kLongestPeriod = std::chrono::seconds(1);

// CUPTI counts these by adding code to the kernel, which makes it some hundred times slower.
bool needs_patching(const Member& member) {
  const auto known = std::ranges::find(short_names(), member.name, &ShortName::name);
  return contains(known != short_names().end() ? known->formulas : member.name, "__sass_");
}

// False if there is no such group.
bool add_group(std::span<const Member> members, const std::string& group,
               std::vector<RequestedEvent>& events) {
  bool exists = false;
  for (const Member& member : members) {
    if (member.group != group && group != "all" && (group != "unpatched" || needs_patching(member))) continue;
    exists = true;
    if (std::ranges::count(events, member.name, &RequestedEvent::name) == 0)
      events.push_back(
          {std::string(member.name), std::string(member.event.empty() ? member.name : member.event), true});
  }
  return exists;
}

void add_event(std::string_view item, std::vector<RequestedEvent>& events,
               std::vector<std::string>& refusals) {
  const std::string name(item.substr(item.starts_with(kPrefix) ? kPrefix.size() : 0));
  if (const auto known = std::ranges::find(events, name, &RequestedEvent::name); known != events.end()) {
    known->is_from_group = false;
  } else if (events.size() < kMaxRequestedEvents) {
    events.push_back({name, name});
  } else {
    refusals.push_back(name + " is not counted: there may be " + std::to_string(kMaxRequestedEvents) +
                       " events at most");
  }
}

bool is_probed(std::string_view item) {
  return contains(item, ":mode=probed") || lower_case(item) == "probed";
}

void request_metrics(std::span<const std::string> items, RequestedMetrics& requested) {
  std::vector<std::pair<Inspection, std::string>> inside;
  for (const std::string& item : items) {
    const std::string word = lower_case(item);
    if (is_probed(item)) {
      add_event(item, requested.probed_events, requested.refusals);
    } else if (word == "lines" || word == "pcsampling") {
      inside.emplace_back(word == "lines" ? Inspection::lines : Inspection::pc_sampling, word);
    } else if (is_gpu_metric(item) && !add_group(kMembers, word, requested.kernel_events)) {
      add_event(item, requested.kernel_events, requested.refusals);
    }
  }
  if (!requested.probed_events.empty() && (!requested.kernel_events.empty() || !inside.empty())) {
    requested.kernel_events.clear();
    return requested.refusals.push_back(
        "only the probed metrics are counted: the hardware would count the probes too, so give its metrics a "
        "run of their own");
  }
  if (!requested.kernel_events.empty()) requested.inspection = Inspection::counters;
  for (const auto& [inspection, word] : inside) {
    if (requested.inspection == Inspection::none) requested.inspection = inspection;
    if (requested.inspection != inspection)
      requested.refusals.push_back(
          word +
          " is left out: a GPU serves only one of counters, lines and pcsampling at a "
          "time, so give it a run of its own");
  }
}

void request_track(const std::string& item, RequestedMetrics& requested) {
  const std::string word = item == "1" ? "all" : lower_case(item);
  if (word == "0") return;
  if (const std::optional<double> seconds = parse_seconds(word)) {
    const auto period = std::chrono::nanoseconds(std::llround(std::min(*seconds, 1e6) * 1e9));
    requested.period = std::clamp<std::chrono::nanoseconds>(period, kShortestPeriod, kLongestPeriod);
    if (requested.period != period)
      requested.refusals.push_back("the period " + item + " is not used: it must be from 50us to 1s");
    return;
  }
  bool is_known = word != "unpatched" && add_group(kTracks, word, requested.sampled_events);
  for (const auto& [name, sensor] : kSensors) {
    if (word != "all" && word != name && word != std::string(kPrefix) + std::string(name)) continue;
    is_known = true;
    if (std::ranges::count(requested.sensors, sensor) == 0) requested.sensors.push_back(sensor);
  }
  if (is_known) return;
  if (is_gpu_metric(item)) return add_event(item, requested.sampled_events, requested.refusals);
  std::vector<std::string_view> names = {"all"};
  for (const Member& track : kTracks) names.push_back(track.group);
  for (const auto& [name, sensor] : kSensors) names.push_back(name);
  requested.refusals.push_back("GPUPROF_SAMPLE has no " + item + "; did you mean " +
                               std::string(nearest(word, names)) + "?");
}

}  // namespace

bool is_gpu_metric(std::string_view item) {
  const std::string word = lower_case(item);
  return is_probed(item) || item.starts_with(kPrefix) || contains(item, "__") || word == "all" || word == "unpatched" ||
         word == "lines" || word == "pcsampling" || std::ranges::count(kMembers, word, &Member::group) > 0 ||
         std::ranges::count(short_names(), item, &ShortName::name) > 0;
}

RequestedMetrics parse_requested_metrics(std::span<const std::string> metrics,
                                         std::span<const std::string> tracks) {
  RequestedMetrics requested;
  request_metrics(metrics, requested);
  for (const std::string& item : tracks) request_track(item, requested);
  if (requested.inspection != Inspection::none && !requested.sampled_events.empty()) {
    requested.sampled_events.clear();
    requested.refusals.emplace_back(
        "GPUPROF_SAMPLE gives only power, temperature and clocks in this run: GPUPROF_METRICS has the "
        "counters");
  }
  return requested;
}

}  // namespace gpuprof::counters
