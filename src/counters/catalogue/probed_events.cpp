#include "counters/catalogue/probed_events.hpp"

#include <map>
#include <mutex>

#include "common/message.hpp"

namespace gpuprof::counters {
namespace {

using events::CountLevel;

constexpr std::pair<const char*, const char*> kInstructionClasses[] = {
    {"floating", "Floating-point instructions"},
    {"integer", "Integer and bit instructions"},
    {"tensor", "Tensor core instructions"},
    {"memory", "Loads, stores, atomics and copies"},
    {"branch", "Conditional branches"},
    {"call", "Calls"},
    {"barrier", "Barriers"},
    {"other", "Moves, conversions, comparisons, shuffles and other instructions"}};

class ProbedEvents {
 public:
  ProbedEvents() {
    add_operations();
    add_instructions();
    add_bytes();
  }

  std::mutex mutex;
  // In the order in which they are listed.
  std::vector<std::pair<std::string, Event>> all;

  const Event* find(const std::string& name) const {
    const auto found = std::ranges::find(all, name, &std::pair<std::string, Event>::first);
    return found != all.end() ? &found->second : nullptr;
  }

  // With no terms it is the quantity of its name, and with a divisor a percentage.
  Event& add(CountLevel level, const std::string& name, const char* unit, std::string description,
             std::vector<Term> terms = {}, std::vector<Term> divisor = {}) {
    if (terms.empty()) terms = {{1, name}};
    const bool is_additive = divisor.empty();
    return all
        .emplace_back(name, Event{.source = Source::probes,
                                  .terms = std::move(terms),
                                  .divisor = std::move(divisor),
                                  .level = level,
                                  .description = std::move(description),
                                  .unit = unit,
                                  .is_additive = is_additive})
        .second;
  }

 private:
  void add_operations() {
    for (const std::string precision : {"fp32", "fp64", "fp16"})
      add(CountLevel::threads, "flops_" + precision, "flop",
          "Adds and multiplies in " + precision +
              ", with a fused multiply-add as two. It leaves out the tensor cores: see all_flops_" +
              precision);
    for (const std::string precision : {"fp32", "fp64", "fp16"})
      add(CountLevel::threads, "fma_" + precision, "instruction",
          "Fused multiply-adds in " + precision + " as the PTX has them, counted for each thread");
    add(CountLevel::threads, "special_ops", "op",
        "Floating-point divisions, roots, and the hardware's sines, logarithms and powers");
    add(CountLevel::threads, "integer_ops", "instruction",
        "Integer and bit instructions, counted for each thread, address arithmetic included");
    for (const std::string inputs : {"fp16", "bf16", "tf32", "fp64", "int8", "fp8", "other"})
      add(CountLevel::threads, "tensor_ops_" + inputs, "op",
          "Tensor core adds and multiplies of " + inputs + " inputs");
    add(CountLevel::threads, "all_flops_fp32", "flop", "flops_fp32 and the tensor cores' work in TF32",
        {{1, "flops_fp32"}, {1, "tensor_ops_tf32"}});
    add(CountLevel::threads, "all_flops_fp64", "flop",
        "flops_fp64 and the tensor cores' work in double precision",
        {{1, "flops_fp64"}, {1, "tensor_ops_fp64"}});
    add(CountLevel::threads, "all_flops_fp16", "flop",
        "flops_fp16 and the tensor cores' work in FP16 and bfloat16",
        {{1, "flops_fp16"}, {1, "tensor_ops_fp16"}, {1, "tensor_ops_bf16"}});
    add(CountLevel::threads, "atomics", "instruction", "Atomic instructions, counted for each thread");
  }

  void add_instructions() {
    std::vector<Term> of_threads;
    std::vector<Term> of_warps;
    std::vector<Term> lanes;
    for (const auto& [kind, what] : kInstructionClasses) {
      of_threads.push_back({1, std::string("thread_instructions_") + kind});
      of_warps.push_back({1, std::string("instructions_") + kind});
      lanes.push_back({32, of_warps.back().metric});
      add(CountLevel::threads, of_threads.back().metric, "instruction",
          what + std::string(", counted for each active thread"));
      add(CountLevel::warps, of_warps.back().metric, "instruction",
          what + std::string(", counted for each warp"));
    }
    const Term branches{1, "instructions_branch"};
    const std::vector<Term> uniform = {branches, {-1, "divergent_branches"}};
    add(CountLevel::threads, "thread_instructions", "instruction",
        "PTX instructions executed, counted for each active thread", of_threads);
    add(CountLevel::warps, "instructions", "instruction", "PTX instructions executed, counted for each warp",
        of_warps);
    add(CountLevel::warps, "tensor_instructions", "instruction",
        "Tensor core instructions of the PTX, counted for each warp", {{1, "instructions_tensor"}});
    add(CountLevel::warps, "barriers", "instruction",
        "Barriers of a thread block that were executed, counted for each warp",
        {{1, "instructions_barrier"}});
    add(CountLevel::warps, "divergent_branches", "instruction", "Branches at which a warp's threads split");
    add(CountLevel::warps, "uniform_branches", "instruction",
        "Conditional branches at which a warp's threads stayed together", uniform);
    add(CountLevel::warps, "branch_efficiency", "percent",
        "The share of conditional branches at which a warp's threads stayed together", uniform, {branches});
    add(CountLevel::warps, "warp_efficiency", "percent",
        "The activity factor: the share of a warp's threads that are active in an instruction", of_threads,
        lanes);
    add(CountLevel::threads, "threads_launched", "thread", "Threads launched");
    add(CountLevel::warps, "warps_launched", "warp", "Warps launched");
    add(CountLevel::warps, "blocks_launched", "block", "Thread blocks launched");
  }

  void add_bytes() {
    for (const std::string space : {"global", "shared", "local", "constant"}) {
      add(CountLevel::threads, space + "_read_bytes", "byte",
          "Bytes that threads read from " + space + " memory");
      if (space != "constant")
        add(CountLevel::threads, space + "_write_bytes", "byte",
            "Bytes that threads wrote to " + space + " memory");
    }
    const Term loaded{1, "global_load_sectors"};
    const Term stored{1, "global_store_sectors"};
    const std::vector<Term> ideal = {loaded, stored, {-1, "excess_sectors"}};
    add(CountLevel::full, "global_load_bytes", "byte",
        "Bytes that loads from global memory touched, in whole 32-byte sectors", {{32, loaded.metric}});
    add(CountLevel::full, "global_store_bytes", "byte",
        "Bytes that stores to global memory touched, in whole 32-byte sectors", {{32, stored.metric}});
    add(CountLevel::full, "global_sectors", "sector",
        "32-byte sectors of global memory that loads and stores touched", {loaded, stored});
    add(CountLevel::full, "ideal_global_sectors", "sector",
        "The fewest sectors that could have held those accesses", ideal);
    add(CountLevel::full, "memory_efficiency", "percent",
        "The fewest sectors that could hold the global accesses, over those touched", ideal,
        {loaded, stored});
    add(CountLevel::full, "shared_wavefronts", "wavefront",
        "Passes through shared memory of loads and stores");
    add(CountLevel::full, "ideal_shared_wavefronts", "wavefront",
        "Those passes, had there been no bank conflict", {{1, "shared_wavefronts"}, {-1, "bank_conflicts"}});
    add(CountLevel::full, "bank_conflicts", "conflict",
        "Extra passes that accesses to shared memory took because of bank conflicts");
  }
};

ProbedEvents& probed_events() {
  static auto* events = new ProbedEvents;
  return *events;
}

}  // namespace

void add_probe_results(const std::vector<events::ProbeResult>& results) {
  ProbedEvents& known = probed_events();
  const std::lock_guard lock(known.mutex);
  for (const events::ProbeResult& result : results) {
    if (const Event* event = known.find(result.name); event == nullptr) {
      known.add(CountLevel::full, result.name, "", result.description, {{1, result.quantity()}}).is_additive =
          result.combination == events::Combination::sum;
    } else if (event->terms.front().metric != result.quantity()) {
      tell_user("the probe's result " + result.name +
                " is left out, as one of gpuprof's events has that name");
    }
  }
}

std::vector<std::string> probed_event_names() {
  const std::lock_guard lock(probed_events().mutex);
  std::vector<std::string> names;
  for (const auto& [name, event] : probed_events().all) names.push_back(name);
  return names;
}

std::vector<std::string> probed_group(std::string_view name) {
  if (name == "all" || name == "probed") return probed_event_names();
  if (name == "roofline")
    return {"flops_fp32",      "flops_fp64",      "flops_fp16",        "tensor_ops_fp64",   "tensor_ops_tf32",
            "tensor_ops_fp16", "tensor_ops_bf16", "global_read_bytes", "global_write_bytes"};
  if (name == "lines")
    return {"instructions", "warp_efficiency",   "branch_efficiency",
            "barriers",     "memory_efficiency", "bank_conflicts"};
  return {};
}

Event resolve_probed(const EventName& name) {
  const std::vector<std::string> names = probed_event_names();
  const std::lock_guard lock(probed_events().mutex);
  const Event* const known = probed_events().find(name.metric);
  if (known == nullptr) {
    throw UnknownEvent(
        "probes count no " + name.metric + "; did you mean " +
        std::string(nearest(name.metric, std::vector<std::string_view>(names.begin(), names.end()))) + "?");
  }
  if (name.stat && (name.stat != "sum" || !known->is_additive))
    throw UnknownEvent(name.metric + " has no :stat=" + *name.stat);
  Event event = *known;
  event.device = name.device.value_or(0);
  event.as_double = name.as_double;
  return event;
}

}  // namespace gpuprof::counters
