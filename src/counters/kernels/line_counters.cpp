// Reports what is counted for each instruction, with its code and its source line.

#include <algorithm>
#include <map>
#include <optional>

#include "counters/kernels/inspector.hpp"
#include "cuda/instruction_counter.hpp"

namespace gpuprof::counters {
namespace {

struct LineQuantity {
  std::string_view cupti_name;
  const char* name;
  const char* description;
};

constexpr LineQuantity kExecutions{"smsp__sass_inst_executed", "executions",
                                   "Instructions executed, counted for each warp"};
constexpr LineQuantity kBarriers{"", "barriers",
                                 "Barriers of a thread block that were executed, counted for each warp"};
constexpr LineQuantity kSassQuantities[] = {
    kExecutions,
    {"smsp__sass_thread_inst_executed", "thread_executions",
     "Instructions executed, counted for each active thread"},
    {"smsp__sass_branch_targets_threads_divergent", "divergent_branch_targets",
     "Branches at which a warp's threads split"},
    {"smsp__sass_branch_targets_threads_uniform", "uniform_branch_targets",
     "Branches at which a warp's threads stayed together"},
    {"smsp__sass_sectors_mem_global", "global_sectors",
     "32-byte sectors of global memory that were accessed"},
    {"smsp__sass_sectors_mem_global_ideal", "ideal_global_sectors",
     "The fewest sectors that could have held those accesses"},
    {"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared", "shared_wavefronts", "Passes through shared memory"},
    {"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared_ideal", "ideal_shared_wavefronts",
     "Those passes, had there been no bank conflict"},
};

class LineCounters final : public Inspector {
 public:
  LineCounters(Inspection inspection, WatchSink& sink) : inspection_(inspection), sink_(sink) {}

  bool begin(const WatchedLaunch& launch) override {
    if (launch.context != context_) release();
    if (counter_ == nullptr) open(launch.context);
    counter_->start();
    return true;
  }

  void end(bool /*was_launched*/) override {}
  size_t max_passed_launches() const override { return 0; }

  void rest() override {
    if (counter_ != nullptr) counter_->stop(receiver());
    deliver();
  }

  void release() override {
    const std::unique_ptr<cuda::InstructionCounter> counter = std::move(counter_);
    if (const uint64_t dropped = counter != nullptr ? counter->finish(receiver()) : 0)
      sink_.note("records of source lines that CUPTI dropped", dropped);
    deliver();
  }

 private:
  void open(cuda::Context context) {
    std::vector<std::string> metrics;
    for (const LineQuantity& quantity : kSassQuantities) metrics.emplace_back(quantity.cupti_name);
    counter_ = inspection_ == Inspection::lines ? cuda::count_sass_metrics(context, metrics)
                                                : cuda::sample_program_counters(context);
    context_ = context;
    ids_.clear();
    for (const std::string& name : counter_->quantities()) {
      ids_.push_back(define(name));
      if (name == kExecutions.cupti_name) executions_ = ids_.back();
    }
  }

  uint32_t id_of(const std::string& name, const std::string& description) {
    return sink_.id_of({0, name, description, "#", true, events::Gathering::by_line});
  }

  // Each stall reason also comes a second time, for only the cycles in which no warp issued.
  std::optional<uint32_t> define(const std::string& cupti_name) {
    constexpr std::string_view kStalled = "smsp__pcsamp_warps_issue_stalled_";
    if (const auto* known = std::ranges::find(kSassQuantities, cupti_name, &LineQuantity::cupti_name);
        known != std::end(kSassQuantities))
      return id_of(known->name, known->description);
    if (!cupti_name.starts_with(kStalled) || cupti_name.ends_with("_not_issued")) return {};
    return id_of("stall_" + cupti_name.substr(kStalled.size()), "Samples of warps in this state");
  }

  cuda::InstructionCounter::Receiver receiver() {
    return [this](const cuda::InstructionAddress& address, size_t quantity, uint64_t count) {
      const std::optional<uint32_t> id = ids_[quantity];
      if (!id || count == 0) return;
      counts_[address][*id] += count;
    };
  }

  void deliver() {
    for (const auto& [address, counts] : counts_) {
      auto [place, code] = cuda::describe_instruction(address);
      events::LineCounts result{address.function, std::move(place.file), place.line};
      for (const auto& [metric, count] : counts) {
        result.counts.add(metric, static_cast<double>(count));
        if (metric == executions_ && code.is_barrier())
          result.counts.add(id_of(kBarriers.name, kBarriers.description), static_cast<double>(count));
      }
      // Samples miss too many instructions to stand for the code.
      if (inspection_ == Inspection::lines)
        result.instruction = code, result.routine = std::move(place.routine);
      sink_.add(result);
    }
    counts_.clear();
  }

  const Inspection inspection_;
  WatchSink& sink_;
  cuda::Context context_ = nullptr;
  std::unique_ptr<cuda::InstructionCounter> counter_;
  // By the counter's quantity.
  std::vector<std::optional<uint32_t>> ids_;
  std::optional<uint32_t> executions_;
  std::map<cuda::InstructionAddress, std::map<uint32_t, uint64_t>> counts_;
};

}  // namespace

std::unique_ptr<Inspector> count_lines(Inspection inspection, WatchSink& sink) {
  return std::make_unique<LineCounters>(inspection, sink);
}

}  // namespace gpuprof::counters
